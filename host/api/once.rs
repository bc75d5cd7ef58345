//! Transforms in one call, on the best device, with the default sign and order.

use num_complex::Complex;

use super::{Device, Plan, Points, Real};
use crate::error::{Error, Result};
use crate::host_memory;

/// From points to modes of this `shape`: `f[k] = Σⱼ values[j] exp(+i k·x[j])`, centred.
///
/// `values` may hold several vectors one after another. To repeat a transform, use a [`Plan`].
///
/// ```
/// use rustnufft::Complex64;
///
/// let modes = rustnufft::type1(&[&[0.5]], &[Complex64::ONE], &[8], 1e-9)?;
/// assert!((modes[4 + 3] - Complex64::cis(3.0 * 0.5)).norm() < 1e-8);
/// # Ok::<(), rustnufft::Error>(())
/// ```
pub fn type1<'a, T: Real>(
    points: impl Into<Points<'a>>,
    values: &[Complex<T>],
    shape: &[usize],
    tolerance: f64,
) -> Result<Vec<Complex<T>>> {
    let points = points.into();
    let (device, count, sets) = survey::<T>(&points, shape, tolerance)?;
    let batch = values.len().checked_div(count).unwrap_or(1);
    if values.len() != batch * count {
        let needed = format!("{count}, one for each point, or a multiple");
        return Err(Error::LengthMismatch { name: "the array of values", found: values.len(), needed });
    }
    let mut plan =
        Plan::builder(shape).tolerance(tolerance).device(&device).max_batch(batch.max(1)).build(points)?;
    let mut modes = host_memory::zeroed(batch.saturating_mul(modes_per_vector(shape, sets)))?;
    plan.type1(values, &mut modes)?;
    Ok(modes)
}

/// From centred modes of this `shape` to points: `c[j] = Σₖ modes[k] exp(-i k·x[j])`.
///
/// `modes` may hold several vectors one after another. To repeat a transform, use a [`Plan`].
///
/// ```
/// use rustnufft::Complex64;
///
/// let only_k_1 = [0.0, 0.0, 0.0, 1.0].map(Complex64::from);
/// let values = rustnufft::type2(&[&[0.5]], &only_k_1, &[4], 1e-9)?;
/// assert!((values[0] - Complex64::cis(-0.5)).norm() < 1e-8);
/// # Ok::<(), rustnufft::Error>(())
/// ```
pub fn type2<'a, T: Real>(
    points: impl Into<Points<'a>>,
    modes: &[Complex<T>],
    shape: &[usize],
    tolerance: f64,
) -> Result<Vec<Complex<T>>> {
    let points = points.into();
    let (device, count, sets) = survey::<T>(&points, shape, tolerance)?;
    let batch = modes.len() / modes_per_vector(shape, sets);
    let mut plan =
        Plan::builder(shape).tolerance(tolerance).device(&device).max_batch(batch.max(1)).build(points)?;
    let mut values = host_memory::zeroed(batch.saturating_mul(count))?;
    plan.type2(modes, &mut values)?;
    Ok(values)
}

/// The device, and the numbers of points and sets, once the settings are known to be valid.
fn survey<T: Real>(points: &Points, shape: &[usize], tolerance: f64) -> Result<(Device, usize, usize)> {
    Plan::<T>::builder(shape).tolerance(tolerance).check()?;
    let device = Device::best();
    let bounds = points.admit(&device, shape.len())?.set_bounds;
    Ok((device, bounds[bounds.len() - 1], bounds.len() - 1))
}

fn modes_per_vector(shape: &[usize], sets: usize) -> usize {
    shape.iter().fold(sets, |product, &modes| product.saturating_mul(modes))
}
