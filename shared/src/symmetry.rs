//! The two symmetries that halve a fine grid when one side of a transform is real. *Planes* lie across the slowest
//! axis.
//!
//! Real values give a real grid. It is *packed*: planes `2m` and `2m + 1` are the real and the imaginary part of
//! one plane. Real modes give a grid whose cell `-l` is the conjugate of cell `l`, so a [`Slab`] holds it all.

use crate::float::Float;
use crate::fold::Folded;
use crate::index::{ModeAxis, wrap_once};

/// The most packed planes that a kernel of this width touches.
#[inline(always)]
pub const fn packed_width(width: usize) -> usize {
    width / 2 + 1
}

/// The planes from zero to the middle of an even axis, with margins that are their mirror images.
///
/// To a gridder it is a periodic axis whose wrap is at plane zero. Points in the other half are reflected into it,
/// and their values conjugated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Slab(pub ModeAxis);

impl Slab {
    /// Stands for a grid with no symmetry, where no plane has a mirror image.
    pub const NONE: Self = Self(ModeAxis { modes: 0, grid: 0, origin: 0, negative: 0 });

    /// A slab whose margins are so wide that no point is reflected.
    pub const fn whole(len: u32) -> Self {
        Self(ModeAxis::whole(len))
    }

    /// The fewest planes, an even number, that hold every kernel or its reflection.
    pub const fn new(len: u32, width: u32) -> Self {
        let below = width.div_ceil(2);
        let planes = (len / 2 + 1 + 2 * below).next_multiple_of(2);
        if planes < len { Self(ModeAxis::band(below, planes - 1 - below, len)) } else { Self::whole(len) }
    }

    #[inline(always)]
    pub const fn planes(self) -> u32 {
        self.0.modes
    }

    #[inline(always)]
    pub const fn middle(self) -> u32 {
        self.0.grid / 2
    }

    #[inline(always)]
    pub const fn reflects(self) -> bool {
        self.0.modes < self.0.grid
    }

    /// Whether a plane up to the middle has its mirror image in a margin, and if so where.
    #[inline(always)]
    pub const fn mirror(self, plane: u32) -> (bool, u32) {
        let (is_kept, place) = self.0.locate(opposite(plane, self.0.grid));
        (is_kept & (plane != 0) & (plane != self.middle()), place)
    }

    /// Where in the slab a kernel lies, and whether it had to be reflected.
    #[inline(always)]
    pub fn place(self, folded: Folded, width: u32) -> (Folded, bool) {
        let ModeAxis { modes, grid, negative, .. } = self.0;
        let is_outside = wrap_once(folded.cell + negative, grid) + width > modes;
        let folded = if is_outside { reflect(folded, grid, width) } else { folded };
        (Folded { cell: self.0.locate(folded.cell).1, ..folded }, is_outside)
    }
}

/// The index of `-index` on a periodic axis.
#[inline(always)]
pub const fn opposite(index: u32, len: u32) -> u32 {
    wrap_once(len.wrapping_sub(index), len)
}

/// The kernel of the point at `-x`. The polynomials are symmetric, so this rounds nothing.
#[inline(always)]
pub fn reflect(folded: Folded, len: u32, width: u32) -> Folded {
    Folded { cell: opposite(wrap_once(folded.cell + width - 1, len), len), offset: -folded.offset }
}

/// From bins `k` and `-k` of the FFT of packed numbers, bins `k` and `n / 2 - k` of the FFT of the `n` real ones.
/// `root` is that FFT's root of unity to the power `k`. Any other axes are mirrored in the second of each pair.
#[inline(always)]
pub fn untangle<T: Float>([a, b]: [[T; 2]; 2], root: [T; 2]) -> [[T; 2]; 2] {
    let [even, odd] = unpack([a, b]);
    let odd = [odd[0] * root[0] - odd[1] * root[1], odd[0] * root[1] + odd[1] * root[0]];
    [[even[0] + odd[0], even[1] + odd[1]], [even[0] - odd[0], odd[1] - even[1]]]
}

/// The adjoint of [`untangle`].
#[inline(always)]
pub fn tangle<T: Float>([a, b]: [[T; 2]; 2], root: [T; 2]) -> [[T; 2]; 2] {
    let odd = [a[0] - b[0], a[1] + b[1]];
    pack([
        [a[0] + b[0], a[1] - b[1]],
        [odd[0] * root[0] + odd[1] * root[1], odd[1] * root[0] - odd[0] * root[1]],
    ])
}

/// From bins `k` and `-k` of a complex array's FFT, bin `k` of its real part's and of its imaginary part's.
#[inline(always)]
pub fn unpack<T: Float>([a, b]: [[T; 2]; 2]) -> [[T; 2]; 2] {
    let half = T::narrow(0.5);
    [[half * (a[0] + b[0]), half * (a[1] - b[1])], [half * (a[1] + b[1]), half * (b[0] - a[0])]]
}

/// The adjoint of [`unpack`].
#[inline(always)]
pub fn pack<T: Float>([even, odd]: [[T; 2]; 2]) -> [[T; 2]; 2] {
    let half = T::narrow(0.5);
    [
        [half * (even[0] - odd[1]), half * (even[1] + odd[0])],
        [half * (even[0] + odd[1]), half * (odd[0] - even[1])],
    ]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kernel_or_its_reflection_lies_in_the_slab() {
        for (len, width) in (8..40).flat_map(|half| (2..=16).map(move |width| (2 * half, width))) {
            let slab = Slab::new(len, width);
            for cell in (0..len).filter(|_| slab.reflects()) {
                let (placed, is_reflected) = slab.place(Folded { cell, offset: 0.5 }, width);
                for step in 0..width {
                    let bin = slab.0.bin((placed.cell + step) % slab.planes());
                    let original = if is_reflected { len - bin + len + step + step + 1 - width } else { bin };
                    assert_eq!(original % len, (cell + step) % len, "{len}, {width}, {cell}");
                }
            }
        }
    }

    #[test]
    fn mirrors_fill_the_margins() {
        for slab in [Slab::whole(16), Slab::new(40, 5), Slab::new(42, 6)] {
            let mirrors = (0..=slab.middle()).filter(|&plane| slab.mirror(plane).0);
            let mut places: std::vec::Vec<_> = mirrors.map(|plane| slab.mirror(plane).1).collect();
            places.reverse();
            assert!(places.into_iter().eq(slab.middle() + 1..slab.planes()));
        }
    }
}
