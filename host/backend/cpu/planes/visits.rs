//! The innermost loops of w-gridding: the visibilities of one strip, spread onto its lines or interpolated from them.
//! Plain counted loops are used, since they unroll and vectorise.
// Plain counted loops unroll and vectorise.
#![allow(unsafe_code, clippy::needless_range_loop)]

use std::ops::Range;

use fearless_simd::{Simd, SimdBase, SimdFloat};
use num_complex::Complex;
use rustnufft_shared::formula::wide_field::offset;
use rustnufft_shared::kernel::{MAX_WIDTH, terms};
use rustnufft_shared::phase::fraction;

use super::Job;
use crate::backend::Bins;
use crate::backend::cpu::memory::{Disjoint, prefetch, prefetch_run};
use crate::backend::cpu::simd::{Isa, Scalar, Vector, load, splat, store, vectorized};
use crate::spec::Kernel;
use crate::spec::wide_field::Part;

/// Visibilities that are located together.
const RUN: usize = 32;
/// Polynomials that are evaluated at once, to hide the latency of Horner's rule.
const CHAINS: usize = 8;
/// The most lines that a strip touches.
pub const MOST_LINES: usize = 8 + MAX_WIDTH;
/// Adding this to a smaller whole number leaves that number in the low bits of the sum.
const LOW_BITS: f64 = (1u64 << 52) as f64;

/// Where each line that a strip touches starts in a buffer, in reals.
pub type Starts = [usize; MOST_LINES];

/// The ranks, in sorted order, of a part's visibilities that fall in a strip.
pub fn ranks(bins: &Bins, part: &Part, strip: usize) -> Range<usize> {
    bins.strip(part.slab, if part.is_mirrored { bins.strips - 1 - strip } else { strip })
}

/// The kernel's polynomials with a cell in each SIMD lane, `[vector][power, highest first][lane]`.
pub struct Window<A> {
    width: usize,
    /// The polynomials along a line, with each cell twice: for the real and the imaginary part.
    along: Vec<A>,
    across: Vec<A>,
}

impl<A: Scalar> Window<A> {
    pub fn new(isa: Isa, kernel: &Kernel) -> Self {
        let lanes = 2 * isa.cells_per_vector::<A>();
        let width = kernel.width;
        let table = |repeats: usize| {
            let coefficient = |index: usize| {
                let lane = index % lanes;
                let power = index / lanes % terms(width);
                let vector = index / lanes / terms(width);
                match (vector * lanes + lane) / repeats {
                    cell if cell < width => {
                        A::narrow(kernel.polynomials.coefficient(width, terms(width) - 1 - power, cell))
                    }
                    _ => A::ZERO,
                }
            };
            (0..(repeats * width).next_multiple_of(lanes) * terms(width)).map(coefficient).collect()
        };
        Self { width, along: table(2), across: table(1) }
    }

    #[inline(always)]
    fn evaluate<S: Simd, const N: usize>(
        &self,
        simd: S,
        table: &[A],
        offsets: &[f64],
        weights: &mut [[A; N]; RUN],
    ) {
        let lanes = Vector::<A, S>::LEN;
        for (offsets, weights) in offsets.chunks_exact(CHAINS).zip(weights.chunks_exact_mut(CHAINS)) {
            let mut at = [splat(simd, A::ZERO); CHAINS];
            for chain in 0..CHAINS {
                at[chain] = splat(simd, A::narrow(offsets[chain]));
            }
            for (vector, powers) in table.chunks_exact(lanes * terms(self.width)).enumerate() {
                let mut sums = [load(simd, powers); CHAINS];
                for power in powers[lanes..].chunks_exact(lanes) {
                    for chain in 0..CHAINS {
                        sums[chain] = sums[chain].mul_add(at[chain], load(simd, power));
                    }
                }
                for chain in 0..CHAINS {
                    store::<A, S>(sums[chain], &mut weights[chain][vector * lanes..]);
                }
            }
        }
    }
}

/// Consecutive visibilities of one part and one strip.
#[repr(C, align(64))]
struct Run<A> {
    along: [[A; 2 * MAX_WIDTH]; RUN],
    across: [[A; MAX_WIDTH]; RUN],
    /// First `u`, `v` and `w`. Once located: the kernel's offsets along `u` and `v`, and its weight along `w`.
    axes: [[f64; RUN]; 3],
    /// Under each visibility's kernel, the first cell and the first of the strip's lines, in the low bits.
    firsts: [[f64; RUN]; 2],
}

impl<A> Run<A> {
    /// Where a visibility's kernel starts in a line, in reals, and where each line under it starts.
    #[inline(always)]
    fn place<'a>(&self, point: usize, starts: &'a Starts, width: usize) -> (usize, &'a [usize]) {
        let whole = |axis: usize| self.firsts[axis][point].to_bits() as u32 as usize;
        (2 * whole(0), &starts[whole(1)..][..width])
    }
}

/// Some of a strip's visibilities, which are counted part after part.
#[derive(Clone)]
pub struct Piece {
    pub strip: usize,
    pub points: Range<usize>,
}

/// Calls `$function::<_, _, N>(.., first real)` for the SIMD vectors that a kernel spans, `N` at a time and at most
/// four.
macro_rules! for_each_few {
    ($reals:expr, $lanes:expr, $function:ident($($argument:expr),*)) => {
        for real in (0..$reals).step_by(4 * $lanes) {
            match ($reals - real).div_ceil($lanes) {
                1 => $function::<_, _, 1>($($argument,)* real),
                2 => $function::<_, _, 2>($($argument,)* real),
                3 => $function::<_, _, 3>($($argument,)* real),
                _ => $function::<_, _, 4>($($argument,)* real),
            }
        }
    };
}

impl<T: Scalar> Job<'_, T> {
    pub(super) fn spread_piece<A: Scalar>(
        &self,
        piece: &Piece,
        window: &Window<A>,
        values: &[Complex<T>],
        (lines, starts): (&mut [A], &Starts),
    ) {
        let width = window.width;
        let mut own = [[A::ZERO; 2]; RUN];
        vectorized!(self.tables.isa, simd => self.for_each_run(simd, piece, window, #[inline(always)] |run, ranks, sign| {
            for ((own, value), taper) in own.iter_mut().zip(&values[ranks.clone()]).zip(&run.axes[2]) {
                *own = [A::narrow(value.re.widen() * taper), A::narrow(value.im.widen() * taper * sign)];
            }
            prefetch_run(values.as_ptr().wrapping_add(ranks.end), RUN);
            for_each_few!(2 * width, lanes::<A, _>(simd), spread(simd, run, &own[..ranks.len()], width, (lines, starts)));
        }));
    }

    /// # Safety
    /// Nothing else may be using the piece's values, which the mirror image of its strip has too.
    pub(super) unsafe fn interpolate_piece(
        &self,
        piece: &Piece,
        values: Disjoint<Complex<T>>,
        (lines, starts): (&[T], &Starts),
    ) {
        let window = &self.tables.window;
        let width = self.tables.window.width;
        vectorized!(self.tables.isa, simd => self.for_each_run(simd, piece, window, #[inline(always)] |run, ranks, sign| {
            prefetch_run(values.as_ptr().wrapping_add(ranks.start), ranks.len());
            let mut sums = [Complex::<T>::default(); RUN];
            for_each_few!(2 * width, lanes::<T, _>(simd), interpolate(simd, run, &mut sums[..ranks.len()], width, (lines, starts)));
            // SAFETY: this function's caller keeps other tasks from the piece's values.
            let values = unsafe { values.part(ranks.start, ranks.len()) };
            for ((value, sum), &taper) in values.iter_mut().zip(sums).zip(&run.axes[2]) {
                *value += Complex::new(sum.re * T::narrow(taper), sum.im * T::narrow(taper * sign));
            }
        }));
    }

    /// Whether some cells of a strip get more terms than may be added one by one, judged by a sample.
    pub(super) fn is_crowded(&self, strip: usize) -> bool {
        const BINS: usize = 1024;
        const HITS: usize = 24;
        let spec = &self.tables.spec.plane;
        let pixel = self.tables.spec.field.sky[0].pixel;
        if T::IS_DOUBLE || self.counts[strip] <= spec.longest_sums.of_random_terms {
            return false;
        }
        let step = spec.longest_sums.of_random_terms.div_ceil(HITS);
        let per_turn = spec.grid[0] as f64 / spec.kernel.width as f64;
        let mut hits = [0u8; BINS];
        let mut skipped = 0;
        self.plane.parts.iter().any(|part| {
            let ranks = ranks(self.bins, part, strip);
            let sign = if part.is_mirrored { -1.0 } else { 1.0 };
            let mut rank = ranks.start + skipped;
            while rank < ranks.end {
                let [u, ..] = self.baselines.at(self.order[rank], |at| self.coordinates[at]).0;
                let bin = &mut hits[((0.5 + sign * fraction(u * pixel)) * per_turn) as usize % BINS];
                *bin += 1;
                if usize::from(*bin) >= HITS {
                    return true;
                }
                // The sample takes uneven steps, which cannot fall in with the period of the channels.
                rank += 1 + (rank.wrapping_mul(0x9e37_79b9) >> 16) % (2 * step - 1);
            }
            skipped = rank - ranks.end;
            false
        })
    }

    /// Calls `visit` for each run of a piece, with its kernel weights, its ranks, and the sign of its values' imaginary
    /// parts.
    #[inline(always)]
    fn for_each_run<A: Scalar>(
        &self,
        simd: impl Simd,
        &Piece { strip, ref points }: &Piece,
        window: &Window<A>,
        mut visit: impl FnMut(&Run<A>, Range<usize>, f64),
    ) {
        let mut run = Run {
            along: [[A::ZERO; 2 * MAX_WIDTH]; RUN],
            across: [[A::ZERO; MAX_WIDTH]; RUN],
            axes: [[0.0; RUN]; 3],
            firsts: [[0.0; RUN]; 2],
        };
        let mut before = 0;
        for (index, part) in self.plane.parts.iter().enumerate() {
            let whole = ranks(self.bins, part, strip);
            let rank = |point: usize| whole.start + point.saturating_sub(before).min(whole.len());
            let own = rank(points.start)..rank(points.end);
            before += whole.len();
            for first in own.clone().step_by(RUN) {
                let ranks = first..own.end.min(first + RUN);
                let next = match self.plane.parts.get(index + 1) {
                    Some(next) if ranks.end == own.end => self::ranks(self.bins, next, strip),
                    _ => ranks.end..own.end,
                };
                self.gather(&self.order[ranks.clone()], &self.order[next], &mut run.axes);
                let padded = ranks.len().next_multiple_of(CHAINS);
                let sign = if part.is_mirrored { -1.0 } else { 1.0 };
                self.locate(part, (strip, sign), &mut run);
                window.evaluate(simd, &window.along, &run.axes[0][..padded], &mut run.along);
                window.evaluate(simd, &window.across, &run.axes[1][..padded], &mut run.across);
                visit(&run, ranks, sign);
            }
        }
    }

    /// Loads the coordinates of these visibilities, and prefetches the rows of the `upcoming` ones.
    #[inline(always)]
    fn gather(&self, indices: &[u32], upcoming: &[u32], axes: &mut [[f64; RUN]; 3]) {
        for (point, &index) in indices.iter().enumerate().take(RUN) {
            [axes[0][point], axes[1][point], axes[2][point]] =
                self.baselines.at(index, |at| self.coordinates[at]).0;
        }
        for &index in upcoming.iter().take(RUN) {
            let row = self.coordinates.as_ptr().wrapping_add(3 * self.baselines.row_and_channel(index).0);
            prefetch(row);
            prefetch(row.wrapping_add(2));
        }
    }

    #[inline(always)]
    fn locate<A>(&self, part: &Part, (strip, sign): (usize, f64), Run { axes, firsts, .. }: &mut Run<A>) {
        let spec = &self.tables.spec;
        let group = self.tables.layout.group as f64;
        let [rows, columns] = spec.field.sky;
        let width = spec.plane.kernel.width;
        let cells = spec.plane.grid[0] as f64;
        let lines = spec.plane.grid[1] as f64;
        let half = 0.5 * (width % 2) as f64;
        let lead = (width.div_ceil(2) - 1) as f64;
        let lowest = (strip as f64 - (self.bins.strips / 2) as f64) * group;
        let profile = part.profile;
        let slab = part.slab as f64;
        let per_wavelength = spec.slabs_per_wavelength;
        for point in 0..RUN {
            let x = fraction(axes[0][point] * (sign * rows.pixel)) * cells;
            let y = fraction(axes[1][point] * (sign * columns.pixel)) * lines;
            // Rounding may have put the visibility just inside the next strip, so its line is clamped.
            let cell = (x + half).floor();
            let line = (y + half).floor().max(lowest).min(lowest + group);
            firsts[0][point] = LOW_BITS + (cell - lead + if cell < lead { cells } else { 0.0 });
            firsts[1][point] = LOW_BITS + (line - lowest);
            axes[0][point] = offset(x - cell + half);
            axes[1][point] = offset(y - line + half);
            axes[2][point] = profile.at(offset(axes[2][point] * per_wavelength - slab));
        }
    }
}

#[inline(always)]
fn lanes<A: Scalar, S: Simd>(_: S) -> usize {
    Vector::<A, S>::LEN
}

/// Adds one visibility to `N` SIMD vectors of each line, from `real` reals past the kernel's start.
#[inline(always)]
fn spread<A: Scalar, S: Simd, const N: usize>(
    simd: S,
    run: &Run<A>,
    values: &[[A; 2]],
    width: usize,
    (lines, starts): (&mut [A], &Starts),
    real: usize,
) {
    let lanes = Vector::<A, S>::LEN;
    for (point, parts) in values.iter().enumerate().take(RUN) {
        let (first, starts) = run.place(point, starts, width);
        let value = Vector::<A, S>::from_fn(
            simd,
            #[inline(always)]
            |lane| parts[lane % 2],
        );
        let mut along = [value; N];
        for vector in 0..N {
            along[vector] *= load(simd, &run.along[point][real + vector * lanes..]);
        }
        for (start, &weight) in starts.iter().zip(&run.across[point]) {
            let cells = &mut lines[start + first + real..][..N * lanes];
            let weight = splat(simd, weight);
            for vector in 0..N {
                let cells = &mut cells[vector * lanes..];
                store::<A, S>(weight.mul_add(along[vector], load(simd, cells)), cells);
            }
        }
    }
}

/// The adjoint of [`spread`], which adds its result to the sums.
#[inline(always)]
fn interpolate<T: Scalar, S: Simd, const N: usize>(
    simd: S,
    run: &Run<T>,
    sums: &mut [Complex<T>],
    width: usize,
    (lines, starts): (&[T], &Starts),
    real: usize,
) {
    let lanes = Vector::<T, S>::LEN;
    let zero = splat(simd, T::ZERO);
    for (point, total) in sums.iter_mut().enumerate().take(RUN) {
        let (first, starts) = run.place(point, starts, width);
        let mut columns = [zero; N];
        let mut sum = zero;
        for (start, &weight) in starts.iter().zip(&run.across[point]) {
            let cells = &lines[start + first + real..][..N * lanes];
            let weight = splat(simd, weight);
            for vector in 0..N {
                columns[vector] = weight.mul_add(load(simd, &cells[vector * lanes..]), columns[vector]);
            }
        }
        for vector in 0..N {
            sum = columns[vector].mul_add(load(simd, &run.along[point][real + vector * lanes..]), sum);
        }
        *total +=
            (0..lanes / 2).map(|cell| Complex::new(sum[2 * cell], sum[2 * cell + 1])).sum::<Complex<T>>();
    }
}
