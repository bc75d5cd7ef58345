//! What the operators cost, each against plain transforms on the best device, with arrays already there.
//!
//! `cargo bench --bench operators [-- stacked gradient order weights mask chunks deterministic normal direct]`

use std::f64::consts::{PI, TAU};
use std::time::Instant;

use rustnufft::{
    Accumulator, Buffer, Complex32, Device, NormalOperator, Plan, PlanBuilder, Points, Result, Type3Plan,
    Weights,
};

const ROUNDS: usize = 25;

struct Bench {
    device: Device,
    /// A GPU gets this many times the CPU's points.
    scale: usize,
}

/// One shape's points and arrays.
struct Problem {
    name: String,
    settings: PlanBuilder<f32>,
    axes: Vec<Buffer<f32>>,
    values: Buffer<Complex32>,
    modes: Buffer<Complex32>,
}

type Work<'a> = &'a mut dyn FnMut() -> Result<()>;

impl Bench {
    fn coordinates(&self, dimensions: usize, points: usize) -> Result<Vec<Buffer<f32>>> {
        let axis = || (0..points).map(|_| (TAU * fastrand::f64() - PI) as f32).collect::<Vec<_>>();
        (0..dimensions).map(|_| self.device.upload(&axis())).collect()
    }

    fn noise(&self, len: usize) -> Result<Buffer<Complex32>> {
        self.device
            .upload(&(0..len).map(|_| Complex32::new(fastrand::f32(), fastrand::f32())).collect::<Vec<_>>())
    }

    fn problem(&self, shape: &[usize], points: usize, batch: usize) -> Result<Problem> {
        let sizes: Vec<_> = shape.iter().map(usize::to_string).collect();
        Ok(Problem {
            name: format!("{}, {points} points, batch {batch}", sizes.join("×")),
            settings: Plan::builder(shape).tolerance(1e-5).device(&self.device).max_batch(batch),
            axes: self.coordinates(shape.len(), points)?,
            values: self.noise(batch * points)?,
            modes: self.noise(batch * shape.iter().product::<usize>())?,
        })
    }

    fn problems(&self) -> Result<[Problem; 4]> {
        let (points, side) = (500_000 * self.scale, if self.scale > 1 { 2 } else { 1 });
        Ok([
            self.problem(&[250_000 * side * side], points, 1)?,
            self.problem(&[512 * side; 2], points, 1)?,
            self.problem(&[64 * side; 3], points, 1)?,
            self.problem(&[320; 2], 128_000 * side, 8 * side * side)?,
        ])
    }

    /// The two take turns. The ratio is the median of the rounds' own, so a machine that drifts affects both alike.
    fn compare(&self, name: &str, mut sides: [Work; 2]) -> Result<()> {
        let mut rounds = [[0.0; 2]; ROUNDS];
        for round in &mut rounds {
            for (work, time) in sides.iter_mut().zip(round) {
                self.device.synchronize()?;
                let start = Instant::now();
                work().and_then(|()| self.device.synchronize())?;
                *time = 1e3 * start.elapsed().as_secs_f64();
            }
        }
        let median = |figure: fn([f64; 2]) -> f64| {
            let mut figures = rounds.map(figure);
            *figures.select_nth_unstable_by(ROUNDS / 2, f64::total_cmp).1
        };
        let (first, second) = (median(|times| times[0]), median(|times| times[1]));
        println!("| {name} | {first:.3} | {second:.3} | {:.2} |", median(|times| times[0] / times[1]));
        Ok(())
    }

    fn stacked(&self) -> Result<()> {
        const SETS: usize = 1000;
        heading("1,000 sets of 1,000 points, type 1", "A loop of plans", "Stacked");
        for shape in [&[1000][..], &[32, 32], &[16, 16, 16]] {
            let mut all = self.problem(shape, SETS * 1000, 1)?;
            all.modes = self.noise(SETS * all.modes.len())?;
            let mut stacked = all.settings.build(Points::from_axes(&all.axes).stacked(&[1000; SETS]))?;
            let single = |_| self.problem(shape, 1000, 1).and_then(|one| Ok((one.plan()?, one)));
            let mut singles = (0..SETS).map(single).collect::<Result<Vec<_>>>()?;
            let mut each =
                || singles.iter_mut().try_for_each(|(plan, one)| plan.type1(&one.values, &mut one.modes));
            self.compare(
                &format!("{shape:?} modes"),
                [&mut each, &mut || stacked.type1(&all.values, &mut all.modes)],
            )?;
        }
        Ok(())
    }

    fn gradient(&self) -> Result<()> {
        heading("Gradient", "Gradient", "Type 2");
        for problem in self.problems()? {
            let (mut plan, mut other) = (problem.plan()?, problem.plan()?);
            let mut gradient = self.device.zeros(problem.axes.len() * problem.axes[0].len())?;
            let mut output = self.device.zeros(problem.values.len())?;
            let mut differentiate = || plan.point_gradient(&problem.modes, &problem.values, &mut gradient);
            self.compare(
                &problem.name,
                [&mut differentiate, &mut || other.type2(&problem.modes, &mut output)],
            )?;
        }
        Ok(())
    }

    fn order(&self) -> Result<()> {
        heading("Points stored in their plan's order", "As they come", "In order");
        for problem in self.problems()? {
            let mut plan = problem.plan()?;
            let (order, mut axes) = (plan.point_order()?, Vec::new());
            for axis in &problem.axes {
                let axis = axis.to_vec()?;
                axes.push(order.iter().map(|&point| axis[point]).collect::<Vec<_>>());
            }
            self.compare_each_type(
                &problem.name,
                &problem,
                [&mut plan, &mut problem.settings.build(&axes)?],
            )?;
        }
        Ok(())
    }

    fn weights(&self) -> Result<()> {
        heading("Complex weights on points and modes", "With", "Without");
        for problem in self.problems()? {
            let mut weighted = problem.plan()?;
            self.weigh(&mut weighted, 1)?;
            self.compare_each_type(&problem.name, &problem, [&mut weighted, &mut problem.plan()?])?;
        }
        Ok(())
    }

    fn mask(&self) -> Result<()> {
        heading("A mask that keeps nine points in ten", "With", "Without");
        for problem in self.problems()? {
            let keep = Vec::from_iter((0..problem.axes[0].len()).map(|_| fastrand::f64() < 0.9));
            let mut masked = problem.settings.build(Points::from_axes(&problem.axes).mask(&keep))?;
            self.compare_each_type(&problem.name, &problem, [&mut masked, &mut problem.plan()?])?;
        }
        Ok(())
    }

    fn chunks(&self) -> Result<()> {
        heading("Type 1 from new points", "Eight chunks", "One plan");
        let [.., whole, _] = self.problems()?;
        let chunk = self.problem(&[1; 3], whole.values.len() / 8, 1)?;
        let (mut first, mut second) =
            (self.device.zeros(whole.modes.len())?, self.device.zeros(whole.modes.len())?);
        let mut in_chunks = || {
            let mut sum = Accumulator::new(&whole.settings, 1)?;
            (0..8).try_for_each(|_| sum.add(Points::from_axes(&chunk.axes), &chunk.values))?;
            sum.modes(&mut first)
        };
        self.compare(&whole.name, [&mut in_chunks, &mut || whole.plan()?.type1(&whole.values, &mut second)])
    }

    /// The CPU's bits always repeat.
    fn deterministic(&self) -> Result<()> {
        if self.device.cuda_ordinal().is_none() {
            return Ok(());
        }
        heading("The deterministic option", "With", "Without");
        let plans = |problem: &Problem| -> Result<_> {
            let settings = problem.settings.clone().deterministic(true);
            Ok([settings.build(Points::from_axes(&problem.axes))?, problem.plan()?])
        };
        let awkward = [
            self.problem(&[64, 64], 1000, 1)?,
            self.problem(&[64, 64], 1000, 1000)?,
            self.problem(&[12; 3], 500, 1)?,
            self.problem(&[30_000], 30_000, 1)?,
            self.problem(&[30_000], 30_000, 500)?,
            self.problem(&[1000], 1000, 10_000)?,
            self.problem(&[256; 3], 100_000, 1)?,
        ];
        for problem in self.problems()?.into_iter().chain(awkward) {
            let mut plans = plans(&problem)?;
            self.compare_each_type(&problem.name, &problem, plans.each_mut())?;
            let [mut with, mut without] = plans.map(|mut plan| {
                let axes = &problem.axes;
                move || plan.set_points(Points::from_axes(axes))
            });
            self.compare(&format!("{}, new points", problem.name), [&mut with, &mut without])?;
        }
        for mut problem in self.problems()? {
            let (mut plans, maps) = (plans(&problem)?, problem.values.len() / problem.axes[0].len());
            plans.iter_mut().try_for_each(|plan| self.weigh(plan, maps))?;
            problem.modes = self.noise(problem.modes.len() / maps)?;
            self.compare_each_type(
                &format!("{}, weights and maps", problem.name),
                &problem,
                plans.each_mut(),
            )?;
        }
        Ok(())
    }

    fn weigh(&self, plan: &mut Plan<f32>, maps: usize) -> Result<()> {
        let info = plan.info();
        plan.set_point_weights(Weights::complex(&self.noise(info.points)?))?;
        plan.set_mode_weights(Weights::complex(&self.noise(maps * info.modes.iter().product::<usize>())?))
    }

    fn compare_each_type(
        &self,
        name: &str,
        problem: &Problem,
        [one, other]: [&mut Plan<f32>; 2],
    ) -> Result<()> {
        let Problem { values, modes, .. } = problem;
        let (mut first, mut second) = (self.device.zeros(modes.len())?, self.device.zeros(modes.len())?);
        self.compare(
            &format!("{name}, type 1"),
            [&mut || one.type1(values, &mut first), &mut || other.type1(values, &mut second)],
        )?;
        (first, second) = (self.device.zeros(values.len())?, self.device.zeros(values.len())?);
        self.compare(
            &format!("{name}, type 2"),
            [&mut || one.type2(modes, &mut first), &mut || other.type2(modes, &mut second)],
        )
    }

    fn normal(&self) -> Result<()> {
        heading("Normal operator", "Types 2 and 1", "Toeplitz");
        let fewer = self.problem(&[if self.scale > 1 { 128 } else { 64 }; 3], 50_000 * self.scale, 1)?;
        for problem in self.problems()?.into_iter().chain([fewer]) {
            let mut normal =
                NormalOperator::builder(&problem.settings).build(Points::from_axes(&problem.axes))?;
            let mut output = self.device.zeros(problem.modes.len())?;
            let mut pair = self.there_and_back(&problem, problem.plan()?)?;
            self.compare(&problem.name, [&mut pair, &mut || normal.apply(&problem.modes, &mut output)])?;
        }
        Ok(())
    }

    /// Whether type 3's own choice is the faster one, on either side of where it changes.
    fn direct(&self) -> Result<()> {
        heading("Type 3 in 2D", "Its own choice", "Grids");
        for points in [10, 30, 100, 300, 1000, 3000, 10_000] {
            let (axes, values) = (self.coordinates(2, points)?, self.noise(points)?);
            let builder = Type3Plan::builder(2).tolerance(1e-5).device(&self.device);
            let [chosen, gridded] = [builder.clone(), builder.upsampling(2.0)].map(|builder| -> Result<_> {
                let mut plan = builder.build(Points::from_axes(&axes), Points::from_axes(&axes))?;
                let (width, mut output, values) = (plan.info().width, self.device.zeros(points)?, &values);
                Ok((width, move || plan.forward(values, &mut output)))
            });
            let (width, mut chosen) = chosen?;
            let name =
                format!("{points} points at each end, {}", if width == 0 { "summed" } else { "gridded" });
            self.compare(&name, [&mut chosen, &mut gridded?.1])?;
        }
        Ok(())
    }

    fn there_and_back(&self, problem: &Problem, mut plan: Plan<f32>) -> Result<impl FnMut() -> Result<()>> {
        let (mut values, mut modes) =
            (self.device.zeros(problem.values.len())?, self.device.zeros(problem.modes.len())?);
        Ok(move || plan.type2(&problem.modes, &mut values).and_then(|()| plan.type1(&values, &mut modes)))
    }
}

impl Problem {
    fn plan(&self) -> Result<Plan<f32>> {
        self.settings.build(Points::from_axes(&self.axes))
    }
}

fn heading(title: &str, first: &str, second: &str) {
    println!("\n| {title} | {first}, ms | {second}, ms | Ratio |\n|---|---|---|---|");
}

fn main() -> Result<()> {
    let device = Device::best();
    println!("{device}: {}; f32, tolerance 1e-5, uniform points", device.description());
    let bench = Bench { scale: if device.cuda_ordinal().is_some() { 20 } else { 1 }, device };
    let wanted: Vec<_> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let parts = [
        ("stacked", Bench::stacked as fn(&Bench) -> Result<()>),
        ("gradient", Bench::gradient),
        ("order", Bench::order),
        ("weights", Bench::weights),
        ("mask", Bench::mask),
        ("chunks", Bench::chunks),
        ("deterministic", Bench::deterministic),
        ("normal", Bench::normal),
        ("direct", Bench::direct),
    ];
    let is_wanted = |name: &str| wanted.is_empty() || wanted.iter().any(|word| word == name);
    parts.iter().filter(|(name, _)| is_wanted(name)).try_for_each(|(_, part)| part(&bench))
}
