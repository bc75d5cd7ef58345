//! Lists the pairs of an outer and an inner stage from the cheapest on, and asks the cost model about few of them.
//!
//! There are hundreds of pairs, and costing them all takes longer than a small transform does. But an inner stage
//! hardly gets cheaper as the outer grid grows, so each cost that is found bounds those of all larger grids.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::{Inner, Outer, Problem, spreading_seconds};
use crate::spec::catalog::Design;
use crate::spec::{CostModel, Request, fine_grid, upsampling};

/// A larger grid may have lengths that suit the FFT better, and then cost only this share of a smaller one.
const LUCKIEST_SHARE: f64 = 0.75;
/// Within this time, such luck gains less than looking for it takes.
const NEGLIGIBLE_SECONDS: f64 = 2e-4;

pub(super) struct Ranking<'a> {
    device: &'a dyn CostModel,
    /// From the fewest cells on, each with the time of its spreading and the request of its inner stage.
    outers: Vec<(&'a Outer, f64, Request)>,
    /// The inner stage's upsamplings and widths.
    choices: &'a [(f64, usize)],
    /// For each pair, `[outer][choice]`: the least that its inner stage can take.
    floors: Vec<f64>,
    /// The pairs that have been costed.
    inners: Vec<Option<Inner>>,
    /// The bits of each pair's cost or of a bound on it, which are in the order of the numbers.
    waiting: BinaryHeap<Reverse<(u64, usize)>>,
}

impl<'a> Ranking<'a> {
    pub fn new(
        problem: &Problem<'a>,
        outers: &'a [Outer],
        choices: &'a [(f64, usize)],
        tolerance: f64,
    ) -> Self {
        let with_cost = |outer: &'a Outer| {
            let [spreading, type2] = problem.requests(outer, tolerance, tolerance);
            (outer, spreading_seconds(problem.device, &spreading, outer.design.width).max(0.0), type2)
        };
        let mut outers: Vec<_> = outers.iter().map(with_cost).collect();
        outers.sort_by_key(|(outer, ..)| outer.grid.iter().map(|&len| len as u128).product::<u128>());
        let pairs = outers.len() * choices.len();
        Self {
            device: problem.device,
            floors: vec![0.0; pairs],
            inners: std::iter::repeat_with(|| None).take(pairs).collect(),
            waiting: (0..pairs)
                .map(|pair| Reverse((outers[pair / choices.len()].1.to_bits(), pair)))
                .collect(),
            outers,
            choices,
        }
    }
}

impl<'a> Iterator for Ranking<'a> {
    /// An outer and an inner stage, and the seconds that they take together.
    type Item = (&'a Outer, Inner, f64);

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let Reverse((bits, pair)) = self.waiting.pop()?;
            let &(outer, spreading, ref request) = &self.outers[pair / self.choices.len()];
            if let Some(inner) = self.inners[pair].take() {
                return Some((outer, inner, f64::from_bits(bits)));
            }
            let mut second = self.floors[pair];
            if (spreading + second).to_bits() <= bits {
                let (factor, width) = self.choices[pair % self.choices.len()];
                let grid = fine_grid(&outer.grid, factor, self.device);
                second = self.device.seconds(request, &grid, width);
                let floor = second - (1.0 - LUCKIEST_SHARE) * (second - NEGLIGIBLE_SECONDS).max(0.0);
                let larger = self.floors[pair..].iter_mut().step_by(self.choices.len());
                larger.for_each(|known| *known = known.max(floor));
                self.inners[pair] =
                    Some(Inner { design: Design::new(upsampling(&outer.grid, &grid), width), grid });
            }
            self.waiting.push(Reverse(((spreading + second).to_bits(), pair)));
        }
    }
}
