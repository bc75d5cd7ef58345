//! Maps between a mode's place in the user's array, its frequency, and its bin in the fine grid.

/// One axis of modes inside one axis of the fine grid's spectrum.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct ModeAxis {
    pub modes: u32,
    pub grid: u32,
    /// The place of frequency zero in the user's array.
    pub origin: u32,
    /// How many of the modes have a frequency below zero.
    pub negative: u32,
}

impl ModeAxis {
    /// Stands for an axis that a problem lacks.
    pub const ABSENT: Self = Self::whole(1);

    pub const fn new(modes: u32, grid: u32, centered: bool) -> Self {
        let origin = if centered { modes / 2 } else { 0 };
        Self { modes, grid, origin, negative: modes / 2 }
    }

    /// The frequencies from `-below` to `above`, in the FFT's order.
    pub const fn band(below: u32, above: u32, grid: u32) -> Self {
        Self { modes: below + 1 + above, grid, origin: 0, negative: below }
    }

    /// An axis on which every bin is a mode, in the bin's own place.
    pub const fn whole(grid: u32) -> Self {
        Self::new(grid, grid, false)
    }

    /// The largest magnitude of a frequency.
    #[inline(always)]
    pub const fn highest(self) -> u32 {
        if self.negative >= self.non_negative() { self.negative } else { self.non_negative() - 1 }
    }

    /// Whether there is a mode of this frequency, and if so its place.
    #[inline(always)]
    pub const fn find(self, frequency: i32) -> (bool, u32) {
        let from_lowest = self.negative.wrapping_add_signed(frequency);
        (from_lowest < self.modes, self.place_from_lowest(from_lowest))
    }

    /// How many of the modes have a frequency of zero or more.
    #[inline(always)]
    pub const fn non_negative(self) -> u32 {
        self.modes - self.negative
    }

    /// The frequency of the mode at `place`.
    #[inline(always)]
    pub const fn frequency(self, place: u32) -> i32 {
        let from_origin = place as i32 - self.origin as i32;
        if from_origin < self.non_negative() as i32 { from_origin } else { from_origin - self.modes as i32 }
    }

    /// The FFT bin of the mode at `place`.
    #[inline(always)]
    pub const fn bin(self, place: u32) -> u32 {
        let frequency = self.frequency(place);
        (if frequency < 0 { frequency + self.grid as i32 } else { frequency }) as u32
    }

    /// The place of the mode in FFT bin `bin`, or `None` for the padding between the two halves.
    #[inline(always)]
    pub const fn place(self, bin: u32) -> Option<u32> {
        match self.locate(bin) {
            (true, place) => Some(place),
            (false, _) => None,
        }
    }

    /// Whether FFT bin `bin` holds a mode, and if so its place, with no branch.
    #[inline(always)]
    pub const fn locate(self, bin: u32) -> (bool, u32) {
        let from_lowest = wrap_once(bin + self.negative, self.grid);
        (from_lowest < self.modes, self.place_from_lowest(from_lowest))
    }

    /// The place of the mode that is this many above the lowest frequency.
    #[inline(always)]
    pub const fn place_from_lowest(self, steps: u32) -> u32 {
        wrap_once(steps.wrapping_add(if self.origin == 0 { self.non_negative() } else { 0 }), self.modes)
    }
}

/// Divides by a number that only the host knows, in a multiplication and a shift (Granlund and Montgomery, 1994).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Divisor {
    pub value: u32,
    magic: u32,
    shift: u32,
}

impl Divisor {
    pub const ONE: Self = Self::new(1);

    pub const fn new(value: u32) -> Self {
        let power = (value as u64).next_power_of_two();
        Self {
            value,
            magic: (((power - value as u64) << 32) / value as u64 + 1) as u32,
            shift: power.ilog2(),
        }
    }

    /// The quotient and the remainder.
    #[inline(always)]
    pub const fn divide(self, dividend: u32) -> (u32, u32) {
        let high = (dividend as u64 * self.magic as u64) >> 32;
        let quotient = ((high + dividend as u64) >> self.shift) as u32;
        (quotient, dividend - quotient * self.value)
    }

    /// The quotient and the remainder of a dividend below 2³¹, in half the instructions.
    #[inline(always)]
    pub const fn divide_small(self, dividend: u32) -> (u32, u32) {
        let quotient = (((dividend as u64 * self.magic as u64) >> 32) as u32 + dividend) >> self.shift;
        (quotient, dividend - quotient * self.value)
    }

    #[inline(always)]
    pub const fn divide_long(self, dividend: usize) -> (usize, u32) {
        if dividend < 1 << 31 {
            let (quotient, remainder) = self.divide_small(dividend as u32);
            (quotient as usize, remainder)
        } else {
            (dividend / self.value as usize, (dividend % self.value as usize) as u32)
        }
    }
}

/// Brings an index below `2 * len` onto a periodic axis of `len` cells.
#[inline(always)]
pub const fn wrap_once(index: u32, len: u32) -> u32 {
    // Written as a minimum, the wrap is one instruction on a GPU.
    let lower = index.wrapping_sub(len);
    if lower < index { lower } else { index }
}

/// The size of a sample of the points.
pub const SAMPLED_POINTS: usize = 1024;

/// The index of the sample's point number `sample`, among this many points.
#[inline(always)]
pub fn sampled_place(sample: u32, points: u32) -> u32 {
    if points as usize <= SAMPLED_POINTS { sample } else { scattered_place(sample, points as usize) as u32 }
}

/// Scatters the samples in steps of the golden ratio, which fall in with no lattice.
#[inline(always)]
pub fn scattered_place(sample: u32, points: usize) -> usize {
    const GOLDEN_TURN: u32 = 0x9e37_79b9;
    ((u64::from(sample.wrapping_mul(GOLDEN_TURN)) * points as u64) >> 32) as usize
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::vec::Vec;

    fn frequencies(axis: ModeAxis) -> Vec<i32> {
        (0..axis.modes).map(|place| axis.frequency(place)).collect()
    }

    #[test]
    fn orders_match_numpy() {
        assert_eq!(frequencies(ModeAxis::new(4, 8, true)), [-2, -1, 0, 1]);
        assert_eq!(frequencies(ModeAxis::new(5, 8, true)), [-2, -1, 0, 1, 2]);
        assert_eq!(frequencies(ModeAxis::new(4, 8, false)), [0, 1, -2, -1]);
        assert_eq!(frequencies(ModeAxis::new(5, 8, false)), [0, 1, 2, -2, -1]);
        assert_eq!(frequencies(ModeAxis::band(0, 2, 8)), [0, 1, 2]);
    }

    #[test]
    fn a_divisor_divides_every_word() {
        for value in (1..300).chain([65_535, 65_537, 1 << 31, (1 << 31) + 1, u32::MAX]) {
            let last_multiple = u32::MAX / value * value;
            for dividend in [0, value - 1, value, 1 << 31, last_multiple - 1, last_multiple, u32::MAX] {
                assert_eq!(Divisor::new(value).divide(dividend), (dividend / value, dividend % value));
                if value <= 1 << 31 {
                    let expected = ((dividend / value) as usize, dividend % value);
                    assert_eq!(Divisor::new(value).divide_long(dividend as usize), expected);
                }
            }
        }
    }

    #[test]
    fn place_inverts_bin() {
        for (modes, centered) in (1..=12).flat_map(|modes| [(modes, true), (modes, false)]) {
            let axis = ModeAxis::new(modes, 12, centered);
            assert!((0..modes).all(|place| axis.place(axis.bin(place)) == Some(place)));
            assert_eq!((0..12).filter_map(|bin| axis.place(bin)).count(), modes as usize);
        }
    }
}
