//! Reverse-mode differentiation through the iterations of conjugate gradients.
//!
//! A solve that stops early does not satisfy its equations, so differentiating those would give the gradient of
//! another result. With `H` the operator, an iteration takes the residual `r`, whose squared norm is `ρ`, to
//!
//! ```text
//! p = r + (ρ / ρ') p',   q = H p,   σ = ⟨p, q⟩,   α = ρ / σ,   x += α p,   r -= α q,
//! ```
//!
//! where a prime marks the iteration before. Each line is undone here, from the last to the first.

use super::conjugate_gradients::Step;
use super::damped::Damped;
use super::rows::Vector;
use crate::error::Result;
use crate::interrupt;
use crate::ops::Precise;

/// Given the gradient of the solution, returns that of the first residual. Each step's image becomes its own
/// gradient, through which the operator's parameters get theirs.
pub fn pull_back<T: Precise>(
    operator: &mut Damped<T>,
    tape: &mut [Step<T>],
    of_solution: &Vector<T>,
) -> Result<Vector<T>> {
    let rows = operator.rows;
    let queue = &rows.exec.queue;
    let len = of_solution.len();
    let mut of_residual = queue.zeros(len)?;
    let mut of_direction = queue.zeros(len)?;
    let mut spare = queue.array(len)?;
    let mut of_norms = vec![0.0; rows.count];
    for index in (0..tape.len()).rev() {
        interrupt::check()?;
        let (earlier, later) = tape.split_at_mut(index);
        let Step { direction, image, norms, carried, lengths } = &mut later[0];
        let carried = |row: usize| if lengths[row] > 0.0 { carried[row] } else { 0.0 };

        // 1. The updates of x and r, and α.
        let gained = rows.dots(of_solution, direction)?;
        let lost = rows.dots(&of_residual, image)?;
        let mut of_curvatures = vec![0.0; lengths.len()];
        for row in (0..lengths.len()).filter(|&row| lengths[row] > 0.0) {
            let of_norm = (gained[row] - lost[row]) * lengths[row] / norms[row];
            of_norms[row] += of_norm;
            of_curvatures[row] = -of_norm * lengths[row];
        }
        rows.combine(&mut of_direction, of_solution, |row| [1.0, lengths[row]])?;

        // 2. σ and q.
        rows.combine(&mut of_direction, image, |row| [1.0, of_curvatures[row]])?;
        rows.combine(image, &of_residual, |row| [0.0, -lengths[row]])?;
        rows.combine(image, direction, |row| [1.0, of_curvatures[row]])?;
        operator.apply(image, &mut spare)?;
        rows.combine(&mut of_direction, &spare, |_| [1.0, 1.0])?;

        // 3. p.
        rows.combine(&mut of_residual, &of_direction, |_| [1.0, 1.0])?;
        let mut of_earlier_norms = vec![0.0; lengths.len()];
        if let Some(last) = earlier.last() {
            let of_carried = rows.dots(&of_direction, &last.direction)?;
            for row in (0..lengths.len()).filter(|&row| carried(row) > 0.0) {
                of_norms[row] += of_carried[row] / last.norms[row];
                of_earlier_norms[row] = -of_carried[row] * carried(row) / last.norms[row];
            }
            rows.combine(&mut of_residual, &last.direction, |row| {
                [1.0, -2.0 * of_norms[row] * carried(row)]
            })?;
        }
        rows.scale(&mut of_direction, &spare, carried)?;

        // 4. ρ. The residual was not kept, but is p less its share of p', which was taken above.
        rows.combine(&mut of_residual, direction, |row| [1.0, 2.0 * of_norms[row]])?;
        of_norms = of_earlier_norms;
    }
    Ok(of_residual)
}
