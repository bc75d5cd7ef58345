//! Transforms in one call, on the best device, with the default sign and order.

use num_complex::Complex;

use super::{Device, Plan, Points, Real, Type3Plan};
use crate::error::{Error, Result};
use crate::limits;

/// From points to modes of this `shape`: `f[k] = Σⱼ values[j] exp(+i k·x[j])`, centred.
///
/// `values` may hold several vectors one after another. Points that do not fit the device go in
/// chunks. To repeat a transform, use a [`Plan`].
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
    let (count, sets) = survey::<T>(&points, shape, tolerance)?;
    let batch = values.len().checked_div(count).unwrap_or(1);
    if values.len() != batch * count {
        let needed = format!("{count}, one for each point, or a multiple");
        return Err(Error::LengthMismatch { name: "the array of values", found: values.len(), needed });
    }
    let device = Device::best();
    let settings = Plan::builder(shape).tolerance(tolerance).max_batch(batch.max(1)).device(&device);
    let mut modes =
        device.queue.host_result::<Complex<T>>(batch.saturating_mul(modes_per_vector(shape, sets)))?;
    settings.type1(points, values.into(), (&mut modes).into()).map(|()| modes)
}

/// From centred modes of this `shape` to points: `c[j] = Σₖ modes[k] exp(-i k·x[j])`.
///
/// `modes` may hold several vectors one after another. Points that do not fit the device go in
/// chunks. To repeat a transform, use a [`Plan`].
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
    let (count, sets) = survey::<T>(&points, shape, tolerance)?;
    let batch = modes.len() / modes_per_vector(shape, sets);
    let device = Device::best();
    let settings = Plan::builder(shape).tolerance(tolerance).max_batch(batch.max(1)).device(&device);
    let mut values = device.queue.host_result::<Complex<T>>(batch.saturating_mul(count))?;
    settings.type2(points, modes.into(), (&mut values).into()).map(|()| values)
}

/// From sources `x` to targets `s` in one call, on the best device: `f[k] = Σⱼ values[j] exp(+i s[k]·x[j])`.
///
/// `values` may hold several vectors one after another. To repeat a transform, use a [`Type3Plan`].
///
/// ```
/// use rustnufft::Complex64;
///
/// let spectrum = rustnufft::type3(&[&[1e6]], &[Complex64::ONE], &[&[0.25, 7.5]], 1e-12)?;
/// assert!((spectrum[1] - Complex64::cis(7.5e6)).norm() < 1e-12);
/// # Ok::<(), rustnufft::Error>(())
/// ```
pub fn type3<'a, 'b, T: Real>(
    sources: impl Into<Points<'a>>,
    values: &[Complex<T>],
    targets: impl Into<Points<'b>>,
    tolerance: f64,
) -> Result<Vec<Complex<T>>> {
    let sources = sources.into();
    let batch = values.len().checked_div(sources.count()).unwrap_or(1);
    let builder = Type3Plan::builder(sources.dimensions()).tolerance(tolerance).max_batch(batch.max(1));
    builder.build(sources, targets)?.forward_vec(values)
}

/// The numbers of points and sets, once the settings are known to be valid.
fn survey<T: Real>(points: &Points, shape: &[usize], tolerance: f64) -> Result<(usize, usize)> {
    let settings = Plan::<T>::builder(shape).tolerance(tolerance);
    settings.check()?;
    let bounds = points.unlimited_set_bounds(shape.len())?;
    // Modes that no grid can hold are refused as such, before a result is allocated for them.
    if modes_per_vector(shape, 1) > limits::MAX_CELLS {
        settings.estimate(0)?;
    }
    Ok((bounds[bounds.len() - 1], bounds.len() - 1))
}

fn modes_per_vector(shape: &[usize], sets: usize) -> usize {
    shape.iter().fold(sets, |product, &modes| product.saturating_mul(modes))
}
