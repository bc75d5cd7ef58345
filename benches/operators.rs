//! What the operators cost, each against plain transforms on the best device, with arrays already there.
//!
//! `cargo bench --bench operators [--features cuda] [-- stacked gradient weights normal direct]`

use std::f64::consts::{PI, TAU};
use std::time::Instant;

use rustnufft::{
    Buffer, Complex32, Device, NormalOperator, Plan, PlanBuilder, Points, Result, Type3Plan, Weights,
};

const ROUNDS: usize = 9;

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

    /// The two take turns, and each keeps its least time.
    fn compare(&self, name: &str, mut sides: [Work; 2]) -> Result<()> {
        let mut least = [f64::INFINITY; 2];
        for _ in 0..ROUNDS {
            for (work, least) in sides.iter_mut().zip(&mut least) {
                self.device.synchronize()?;
                let start = Instant::now();
                work().and_then(|()| self.device.synchronize())?;
                *least = least.min(1e3 * start.elapsed().as_secs_f64());
            }
        }
        println!("| {name} | {:.3} | {:.3} | {:.2} |", least[0], least[1], least[0] / least[1]);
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

    fn weights(&self) -> Result<()> {
        heading("Complex weights on points and modes, types 2 and 1", "With", "Without");
        for problem in self.problems()? {
            let mut weighted = problem.plan()?;
            weighted.set_point_weights(Weights::complex(&self.noise(problem.axes[0].len())?))?;
            weighted
                .set_mode_weights(Weights::complex(&self.noise(weighted.info().modes.iter().product())?))?;
            let mut plain = self.there_and_back(&problem, problem.plan()?)?;
            self.compare(&problem.name, [&mut self.there_and_back(&problem, weighted)?, &mut plain])?;
        }
        Ok(())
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
        ("weights", Bench::weights),
        ("normal", Bench::normal),
        ("direct", Bench::direct),
    ];
    let is_wanted = |name: &str| wanted.is_empty() || wanted.iter().any(|word| word == name);
    parts.iter().filter(|(name, _)| is_wanted(name)).try_for_each(|(_, part)| part(&bench))
}
