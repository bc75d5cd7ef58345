//! Evaluates the shared array formulas, one thread for each element of the output.

use rustnufft_shared::formula::correction::Correct;
use rustnufft_shared::formula::gradient::{Contract, Differentiate, Stretch, Total};
use rustnufft_shared::formula::low_rank::{Collapse, Couple, Expand, Fringe, Modulate};
use rustnufft_shared::formula::mask::{Bits, Gather, Rank, Select};
use rustnufft_shared::formula::periodogram::{Angle, Crest, Excerpt, Explain, Heterodyne};
use rustnufft_shared::formula::pieces::{Accumulate, Reorder};
use rustnufft_shared::formula::planes::{Pack, Unpack};
use rustnufft_shared::formula::type3::{JoinRuns, RescaleAxes, Sample, SumRun, Twiddle};
use rustnufft_shared::formula::vector::{Blend, Combine, Constant, Flatten, Pick, Power, Promote, Weigh};
use rustnufft_shared::formula::wide_field::{Gain, Lift, Locate, Project, Recentre, Taper};
use rustnufft_shared::formula::{Formula, FormulaArgs, Inputs, Place, THREADS};

use crate::intrinsics::{global, thread};

pub struct Element<'a, F: Formula> {
    pub args: &'a FormulaArgs<F>,
    pub index: usize,
}

impl<F: Formula> Inputs<F::First, F::Second, F::Output> for Element<'_, F> {
    #[inline(always)]
    fn first(&self, index: usize) -> F::First {
        global::load_constant(self.args.first.at(index))
    }

    #[inline(always)]
    fn second(&self, index: usize) -> F::Second {
        global::load_constant(self.args.second.at(index))
    }

    #[inline(always)]
    fn previous(&self) -> F::Output {
        global::load(self.args.output.at(self.index))
    }
}

#[inline(always)]
fn evaluate<F: Formula>(args: &FormulaArgs<F>) {
    let index = thread::block_idx_x() as usize * THREADS as usize + thread::thread_idx_x() as usize;
    if index < args.len {
        // A division of 64 bits costs more than most formulas do, and many outputs are one row.
        let row = if index < args.columns { 0 } else { index / args.columns.max(1) };
        let place = Place { index, row, column: index - row * args.columns };
        global::store(args.output.at(index), args.formula.evaluate(place, &Element { args, index }));
    }
}

kernels! {
    "sample_points"(FormulaArgs<Sample>) => evaluate, THREADS, 2;
    "rescale_points"(FormulaArgs<RescaleAxes>) => evaluate, THREADS, 2;
    "pick_f32_f32"(FormulaArgs<Pick<f32, f32>>) => evaluate, THREADS, 2;
    "pick_f32_f64"(FormulaArgs<Pick<f32, f64>>) => evaluate, THREADS, 2;
    "pick_f64_f32"(FormulaArgs<Pick<f64, f32>>) => evaluate, THREADS, 2;
    "pick_f64_f64"(FormulaArgs<Pick<f64, f64>>) => evaluate, THREADS, 2;
    "weigh_f32"(FormulaArgs<Weigh<f32>>) => evaluate, THREADS, 2;
    "weigh_f64"(FormulaArgs<Weigh<f64>>) => evaluate, THREADS, 2;
    "combine_f32"(FormulaArgs<Combine<f32>>) => evaluate, THREADS, 2;
    "combine_f64"(FormulaArgs<Combine<f64>>) => evaluate, THREADS, 2;
    "promote_f32"(FormulaArgs<Promote<f32>>) => evaluate, THREADS, 2;
    "promote_f64"(FormulaArgs<Promote<f64>>) => evaluate, THREADS, 2;
    "correct_f32"(FormulaArgs<Correct<f32>>) => evaluate, THREADS, 2;
    "correct_f64"(FormulaArgs<Correct<f64>>) => evaluate, THREADS, 2;
    "blend_f32"(FormulaArgs<Blend<f32>>) => evaluate, THREADS, 2;
    "blend_f64"(FormulaArgs<Blend<f64>>) => evaluate, THREADS, 2;
    "constant_f32"(FormulaArgs<Constant<f32>>) => evaluate, THREADS, 2;
    "constant_f64"(FormulaArgs<Constant<f64>>) => evaluate, THREADS, 2;
    "flatten_f32"(FormulaArgs<Flatten<f32>>) => evaluate, THREADS, 2;
    "flatten_f64"(FormulaArgs<Flatten<f64>>) => evaluate, THREADS, 2;
    "pack_f32"(FormulaArgs<Pack<f32>>) => evaluate, THREADS, 2;
    "pack_f64"(FormulaArgs<Pack<f64>>) => evaluate, THREADS, 2;
    "unpack_f32"(FormulaArgs<Unpack<f32>>) => evaluate, THREADS, 2;
    "unpack_f64"(FormulaArgs<Unpack<f64>>) => evaluate, THREADS, 2;
    "differentiate_f32"(FormulaArgs<Differentiate<f32>>) => evaluate, THREADS, 2;
    "differentiate_f64"(FormulaArgs<Differentiate<f64>>) => evaluate, THREADS, 2;
    "contract_f32"(FormulaArgs<Contract<f32>>) => evaluate, THREADS, 2;
    "contract_f64"(FormulaArgs<Contract<f64>>) => evaluate, THREADS, 2;
    "total_f32"(FormulaArgs<Total<f32>>) => evaluate, THREADS, 2;
    "total_f64"(FormulaArgs<Total<f64>>) => evaluate, THREADS, 2;
    "stretch_f32"(FormulaArgs<Stretch<f32>>) => evaluate, THREADS, 2;
    "stretch_f64"(FormulaArgs<Stretch<f64>>) => evaluate, THREADS, 2;
    "power_f32"(FormulaArgs<Power<f32>>) => evaluate, THREADS, 2;
    "power_f64"(FormulaArgs<Power<f64>>) => evaluate, THREADS, 2;
    "mask_bits"(FormulaArgs<Bits>) => evaluate, THREADS, 2;
    "mask_rank"(FormulaArgs<Rank>) => evaluate, THREADS, 2;
    "mask_select"(FormulaArgs<Select>) => evaluate, THREADS, 2;
    "gather_reals_f32"(FormulaArgs<Gather<f32>>) => evaluate, THREADS, 2;
    "gather_reals_f64"(FormulaArgs<Gather<f64>>) => evaluate, THREADS, 2;
    "reorder_f32_f32"(FormulaArgs<Reorder<f32, f32>>) => evaluate, THREADS, 2;
    "reorder_f64_f32"(FormulaArgs<Reorder<f64, f32>>) => evaluate, THREADS, 2;
    "reorder_f64_f64"(FormulaArgs<Reorder<f64, f64>>) => evaluate, THREADS, 2;
    "expand_f32"(FormulaArgs<Expand<f32>>) => evaluate, THREADS, 2;
    "expand_f64"(FormulaArgs<Expand<f64>>) => evaluate, THREADS, 2;
    "collapse_f32"(FormulaArgs<Collapse<f32>>) => evaluate, THREADS, 2;
    "collapse_f64"(FormulaArgs<Collapse<f64>>) => evaluate, THREADS, 2;
    "couple_f32"(FormulaArgs<Couple<f32>>) => evaluate, THREADS, 2;
    "couple_f64"(FormulaArgs<Couple<f64>>) => evaluate, THREADS, 2;
    "modulate_f32"(FormulaArgs<Modulate<f32>>) => evaluate, THREADS, 2;
    "modulate_f64"(FormulaArgs<Modulate<f64>>) => evaluate, THREADS, 2;
    "fringe_f32"(FormulaArgs<Fringe<f32>>) => evaluate, THREADS, 2;
    "fringe_f64"(FormulaArgs<Fringe<f64>>) => evaluate, THREADS, 2;
    "twiddle_f32"(FormulaArgs<Twiddle<f32>>) => evaluate, THREADS, 2;
    "twiddle_f64"(FormulaArgs<Twiddle<f64>>) => evaluate, THREADS, 2;
    "sum_run_f32"(FormulaArgs<SumRun<f32>>) => evaluate, THREADS, 2;
    "sum_run_f64"(FormulaArgs<SumRun<f64>>) => evaluate, THREADS, 2;
    "join_runs_f32"(FormulaArgs<JoinRuns<f32>>) => evaluate, THREADS, 2;
    "join_runs_f64"(FormulaArgs<JoinRuns<f64>>) => evaluate, THREADS, 2;
    "periodogram_angles"(FormulaArgs<Angle>) => evaluate, THREADS, 2;
    "periodogram_values"(FormulaArgs<Heterodyne>) => evaluate, THREADS, 2;
    "periodogram_power"(FormulaArgs<Explain>) => evaluate, THREADS, 2;
    "periodogram_crests"(FormulaArgs<Crest>) => evaluate, THREADS, 2;
    "periodogram_excerpts"(FormulaArgs<Excerpt>) => evaluate, THREADS, 2;
    "locate_visibilities"(FormulaArgs<Locate>) => evaluate, THREADS, 2;
    "accumulate_f32"(FormulaArgs<Accumulate<f32>>) => evaluate, THREADS, 2;
    "accumulate_f64"(FormulaArgs<Accumulate<f64>>) => evaluate, THREADS, 2;
    "recentre_f32"(FormulaArgs<Recentre<f32>>) => evaluate, THREADS, 2;
    "recentre_f64"(FormulaArgs<Recentre<f64>>) => evaluate, THREADS, 2;
    "taper_f32"(FormulaArgs<Taper<f32>>) => evaluate, THREADS, 2;
    "taper_f64"(FormulaArgs<Taper<f64>>) => evaluate, THREADS, 2;
    "gain_f32"(FormulaArgs<Gain<f32>>) => evaluate, THREADS, 2;
    "gain_f64"(FormulaArgs<Gain<f64>>) => evaluate, THREADS, 2;
    "project_f32"(FormulaArgs<Project<f32>>) => evaluate, THREADS, 2;
    "project_f64"(FormulaArgs<Project<f64>>) => evaluate, THREADS, 2;
    "lift_f32"(FormulaArgs<Lift<f32>>) => evaluate, THREADS, 2;
    "lift_f64"(FormulaArgs<Lift<f64>>) => evaluate, THREADS, 2;
}
