//! The array formulas that every device evaluates, each with the types of its arrays.

use rustnufft_shared::formula::gradient::{Contract, Differentiate, Stretch, Total};
use rustnufft_shared::formula::low_rank::{Collapse, Couple, Expand, Fringe, Modulate};
use rustnufft_shared::formula::mask::{Bits, Gather, Rank, Select};
use rustnufft_shared::formula::periodogram::{Angle, Crest, Excerpt, Explain, Heterodyne};
use rustnufft_shared::formula::pieces::{Accumulate, Reorder};
use rustnufft_shared::formula::planes::{Pack, Unpack};
use rustnufft_shared::formula::reduce::{Bound, Cross, Minima, Product, Totals};
use rustnufft_shared::formula::type3::{JoinRuns, RescaleAxes, Sample, SumRun, Twiddle};
use rustnufft_shared::formula::vector::{Blend, Combine, Constant, Flatten, Pick, Power, Promote, Weigh};
use rustnufft_shared::formula::wide_field::{Gain, Lift, Locate, Project, Recentre};
use rustnufft_shared::formula::{Formula, Shape, Unused};

use super::{Sink, Source};
use crate::error::Result;

/// The input that a formula does not have.
pub const UNUSED: Source<Unused> = Source::Host(&[]);

pub struct Operands<'a, A, B, O> {
    pub first: Source<'a, A>,
    pub second: Source<'a, B>,
    /// The array to fill, which is not empty.
    pub output: Sink<'a, O>,
    /// The length of the output's rows.
    pub columns: usize,
}

impl<A, B, O> Operands<'_, A, B, O> {
    /// Neither device checks an index, so a formula's inputs are measured before it runs.
    pub fn assert_within_reach(&self, formula: &impl Formula) {
        assert!(self.output.len() > 0 && self.columns > 0);
        let [first, second] = formula.reach(Shape { len: self.output.len(), columns: self.columns });
        assert!(first <= self.first.len() && second <= self.second.len());
    }
}

/// The formula `F`, from arrays of `A` and `B` to one of `O`.
pub trait Evaluate<F, A, B, O> {
    fn evaluate(&self, formula: &F, operands: Operands<A, B, O>) -> Result<()>;
}

macro_rules! formulas {
    ($($formula:ty: $first:ty, $second:ty => $output:ty;)*) => {
        /// All the formulas in one precision. As a trait object, it has them compiled once, in this crate.
        pub trait Formulas<T>: $(Evaluate<$formula, $first, $second, $output> +)* {}

        impl<T, D: $(Evaluate<$formula, $first, $second, $output> +)*> Formulas<T> for D {}
    };
}

formulas! {
    Totals<Product<T>>: T, T => f64;
    Totals<Cross<T>>: [T; 2], [T; 2] => f64;
    Totals<Bound<T>>: T, Unused => Minima;
    Totals<Bound<f64>>: f64, Unused => Minima;
    Pick<T, T>: T, Unused => T;
    Pick<f64, T>: f64, Unused => T;
    Pick<f32, f64>: f32, Unused => f64;
    Pick<f64, f64>: f64, Unused => f64;
    Promote<T>: T, Unused => [T; 2];
    Weigh<T>: T, Unused => [T; 2];
    Combine<T>: [T; 2], [f64; 2] => [T; 2];
    Blend<T>: [T; 2], Unused => [T; 2];
    Constant<T>: Unused, Unused => T;
    Constant<f64>: Unused, Unused => f64;
    Flatten<T>: T, Unused => T;
    Pack<T>: T, Unused => [T; 2];
    Unpack<T>: T, Unused => T;
    Differentiate<T>: [T; 2], Unused => [T; 2];
    Contract<T>: [T; 2], [T; 2] => f64;
    Total<T>: T, Unused => f64;
    Stretch<T>: Unused, Unused => T;
    Power<T>: T, T => T;
    Bits: u8, Unused => u32;
    Rank: [u32; 2], Unused => u32;
    Select: [u32; 2], u32 => u32;
    Gather<T>: T, u32 => T;
    Gather<f32>: f32, u32 => f32;
    Gather<f64>: f64, u32 => f64;
    Reorder<T, T>: [T; 2], u32 => [T; 2];
    Reorder<f64, T>: [f64; 2], u32 => [T; 2];
    Expand<T>: [T; 2], [T; 2] => [T; 2];
    Collapse<T>: [T; 2], [T; 2] => [T; 2];
    Couple<T>: T, [T; 2] => [T; 2];
    Modulate<T>: [T; 2], [T; 2] => [T; 2];
    Fringe<T>: f64, T => [T; 2];
    Sample: f64, Unused => f64;
    RescaleAxes: f64, Unused => [f64; 2];
    Twiddle<T>: f64, Unused => [T; 2];
    SumRun<T>: f64, [T; 2] => [f64; 2];
    JoinRuns<T>: [f64; 2], Unused => [T; 2];
    Accumulate<T>: T, Unused => f64;
    Accumulate<f64>: f64, Unused => f64;
    Angle: f64, f64 => f64;
    Heterodyne: f64, f64 => [f64; 2];
    Explain: [f64; 2], f64 => f64;
    Crest: f64, Unused => f64;
    Excerpt: f64, u32 => f64;
    Recentre<T>: f64, u32 => [T; 2];
    Locate: f64, u32 => [f64; 4];
    Project<T>: [T; 2], T => T;
    Lift<T>: T, T => [T; 2];
    Gain<T>: f64, Unused => T;
}
