//! Runs of numbers in shared memory, moved with the widest accesses that their alignment allows.

use rustnufft_shared::float::Float;
use rustnufft_shared::kernel::MAX_WIDTH;

use crate::intrinsics::{Shared, shared};

/// Fills `row` from an address that is a multiple of `alignment` numbers.
#[inline(always)]
pub fn load<T: Float>(at: Shared<T>, alignment: usize, row: &mut [T]) {
    let quads = if !T::IS_DOUBLE && alignment.is_multiple_of(4) { row.len() / 4 } else { 0 };
    let pairs = if alignment.is_multiple_of(2) { row.len() / 2 } else { 0 };
    for quad in 0..quads {
        [row[4 * quad], row[4 * quad + 1], row[4 * quad + 2], row[4 * quad + 3]] =
            shared::load(at.cast::<[T; 4]>().at(quad as u32));
    }
    for pair in 2 * quads..pairs {
        [row[2 * pair], row[2 * pair + 1]] = shared::load(at.cast::<[T; 2]>().at(pair as u32));
    }
    for (index, number) in row[2 * pairs..].iter_mut().enumerate() {
        *number = shared::load(at.at((2 * pairs + index) as u32));
    }
}

/// Loads `W` numbers from an address aligned to 16 bytes, and padding if that saves an instruction.
#[inline(always)]
pub fn load_padded<T: Float, const W: usize>(at: Shared<T>) -> [T; W] {
    let mut padded = [T::ZERO; MAX_WIDTH];
    load(at, 4, &mut padded[..if W % 4 == 3 && !T::IS_DOUBLE { W + 1 } else { W }]);
    let mut row = [T::ZERO; W];
    row.copy_from_slice(&padded[..W]);
    row
}

/// Stores `len` numbers, and zeros up to the next 16 bytes, at an address aligned to 16 bytes.
#[inline(always)]
pub fn store<T: Float>(at: Shared<T>, len: usize, number: impl Fn(usize) -> T) {
    let padded = |index: usize| if index < len { number(index) } else { T::ZERO };
    if T::IS_DOUBLE {
        for pair in 0..len.div_ceil(2) {
            shared::store(at.cast().at(pair as u32), [padded(2 * pair), padded(2 * pair + 1)]);
        }
    } else {
        for quad in 0..len.div_ceil(4) {
            shared::store(
                at.cast().at(quad as u32),
                [padded(4 * quad), padded(4 * quad + 1), padded(4 * quad + 2), padded(4 * quad + 3)],
            );
        }
    }
}

/// Stores numbers one by one, at any address.
#[inline(always)]
pub fn scatter<T: Float, const W: usize>(at: Shared<T>, row: [T; W]) {
    for (index, number) in row.iter().enumerate() {
        shared::store(at.at(index as u32), *number);
    }
}
