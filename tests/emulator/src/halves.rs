//! Pairs of `f16`, and the matrices of them that a warp holds. The kernels' intrinsics document the layouts.

use std::array::from_fn;
use std::sync::LazyLock;

use half::f16;

use crate::block::current;
use crate::shared;
use crate::thread::exchange;

static WIDENED: LazyLock<Vec<f32>> =
    LazyLock::new(|| (0..=u16::MAX).map(|bits| f16::from_bits(bits).into()).collect());

fn pair(halves: [f16; 2]) -> u32 {
    u32::from(halves[0].to_bits()) | u32::from(halves[1].to_bits()) << 16
}

pub fn round(numbers: [f32; 2]) -> u32 {
    pair(numbers.map(f16::from_f32))
}

pub fn widen(both: u32) -> [f32; 2] {
    [WIDENED[both as usize & 0xffff], WIDENED[both as usize >> 16]]
}

pub fn multiply(a: u32, b: u32) -> u32 {
    fma::<false>(a, b, 0)
}

pub fn fma<const SUBTRACTS: bool>(a: u32, b: u32, c: u32) -> u32 {
    let [a, b, c] = [a, b, c].map(|both| widen(both).map(f64::from));
    pair(from_fn(|half| f16::from_f64(a[half] * b[half] + if SUBTRACTS { -c[half] } else { c[half] })))
}

#[track_caller]
pub fn load_matrices(row: u32, transposed: bool) -> [u32; 4] {
    let (rows, lane): ([u32; 32], _) =
        exchange([row.into(), 0, 0], |lanes, lane| (from_fn(|row| lanes[row].get()[0] as u32), lane));
    crate::check_alignment("shared", (row - shared::BASE).into(), 16);
    let mut matrices = [0; 4];
    let high = lane / 4;
    let low = lane % 4;
    for (matrix, rows) in matrices.iter_mut().zip(rows.chunks(8)) {
        for half in 0..2 {
            let (row, column) = if transposed { (2 * low + half, high) } else { (high, 2 * low + half) };
            let mut word = [0];
            shared::load(rows[row] + column as u32 / 2 * 4, &mut word);
            *matrix |= (word[0] >> (column % 2 * 16) & 0xffff) << (16 * half);
        }
    }
    matrices
}

#[inline(never)]
#[track_caller]
pub fn mma_m16n8k16(a: [u32; 4], b: [u32; 2], c: [[f32; 2]; 2]) -> [[f32; 2]; 2] {
    let join = |first: u32, second: u32| u64::from(first) | u64::from(second) << 32;
    exchange([join(a[0], a[2]), join(a[1], a[3]), join(b[0], b[1])], |lanes, lane| {
        let line = |group: usize, operand: usize| -> [[f32; 2]; 8] {
            from_fn(|word| widen((lanes[4 * group + word / 2].get()[operand] >> (word % 2 * 32)) as u32))
        };
        let rows = [0, 1].map(|half| line(lane / 4, half));
        let columns = [0, 1].map(|next| line(2 * (lane % 4) + next, 2));
        from_fn(|row| {
            from_fn(|column| {
                let (a, b) = (rows[row].as_flattened(), columns[column].as_flattened());
                tensor_sum(current().launch.capability, from_fn(|k| a[k] * b[k]), c[row][column])
            })
        })
    })
}

/// From Hopper on, a tensor core adds sixteen products at once, with two bits more than `f32` has. Ampere and Ada
/// add eight at a time, with one bit more.
fn tensor_sum(capability: u64, products: [f32; 16], start: f32) -> f32 {
    // Arrays of a fixed length let the sums vectorise, and they are most of a split walk's time here.
    if capability >= 90 {
        return truncated_sum::<17>(from_fn(|k| if k < 16 { products[k] } else { start }), 25);
    }
    let add_eight = |sum, first: usize| {
        truncated_sum::<9>(from_fn(|k| if k < 8 { products[first + k] } else { sum }), 24)
    };
    add_eight(add_eight(start, 0), 8)
}

/// Truncates each term to so many `bits` below the largest, and then the sum to `f32`.
fn truncated_sum<const N: usize>(terms: [f32; N], bits: u32) -> f32 {
    let exponent = terms.iter().fold(1, |most, term| most.max(term.to_bits() >> 23 & 0xff));
    if exponent == 0xff {
        return terms.iter().sum();
    }
    let unit = f64::from_bits(u64::from(exponent + 1023 - 127 - bits) << 52);
    let units: i32 = terms.iter().map(|&term| (f64::from(term) * unit.recip()) as i32).sum();
    f64::from_bits((f64::from(units) * unit).to_bits() & !((1 << 29) - 1)) as f32
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_generation_keeps_its_own_bits() {
        let on_cards =
            |products| [80, 89, 90].map(|card| (tensor_sum(card, products, 1.0) - 1.0) / f32::EPSILON);
        let [half, quarter, eighth] = [2.0, 4.0, 8.0].map(|parts| f32::EPSILON / parts);
        assert_eq!(on_cards([half; 16]), [8.0; 3]);
        assert_eq!(on_cards([quarter; 16]), [0.0, 0.0, 4.0]);
        assert_eq!(on_cards([eighth; 16]), [0.0; 3]);
        // Two halves of a bit add up only if they meet in one sum.
        assert_eq!(on_cards(from_fn(|k| if k % 8 == 0 { half } else { 0.0 })), [0.0, 0.0, 1.0]);
    }
}
