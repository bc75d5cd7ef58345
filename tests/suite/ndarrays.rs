//! `ndarray`'s arrays are right in any memory order, or refused.

use rustnufft::ndarray::{Array1, Array2, Array3, ShapeBuilder, s};
use rustnufft::{Complex64, Error, LeastSquares, Plan, PlanBuilder, Points, Type3Plan, Weights};

use crate::support::*;

const SHAPE: [usize; 2] = [6, 5];

fn settings() -> PlanBuilder<f64> {
    Plan::builder(&SHAPE).device(&device()).deterministic(true)
}

fn points() -> Array2<f64> {
    let axes = Case::new(&SHAPE, 40, Layout::Uniform).axes;
    Array2::from_shape_fn((40, 2), |(point, axis)| axes[axis][point])
}

fn values() -> Array2<Complex64> {
    Array2::from_shape_vec((3, 40), noise(120, 1)).unwrap()
}

#[test]
fn results_have_shapes_and_the_numbers_of_slices() {
    let points = points();
    let values = values();
    let mut plain = settings().build(Points::interleaved(points.as_slice().unwrap(), 2)).unwrap();
    let expected =
        Array3::from_shape_vec((3, 6, 5), plain.type1_vec(values.as_slice().unwrap()).unwrap()).unwrap();
    let by_columns = Array2::from_shape_fn((40, 2).f(), |at| points[at]);
    let spokes = points.view().into_shape_with_order((8, 5, 2)).unwrap();
    let columns = [by_columns.column(0), by_columns.column(1)];
    for points in
        [Points::from(&points), (&by_columns).into(), (&spokes).into(), (&[&columns[0], &columns[1]]).into()]
    {
        let mut plan = settings().build(points).unwrap();
        let mut modes = Array3::default((3, 6, 5));
        plan.type1(&values, &mut modes).unwrap();
        assert_eq!(modes, expected);
    }
    let by_columns = Array2::from_shape_fn((3, 40).f(), |at| values[at]);
    let spokes = values.to_shape((3, 8, 5)).unwrap();
    assert_eq!(plain.type1_array(&by_columns).unwrap(), expected.view().into_dyn());
    assert_eq!(plain.type1_array(&spokes).unwrap(), expected.view().into_dyn());

    plain.set_mode_weights(Weights::complex(&expected)).unwrap();
    assert_eq!(plain.type2_array(&expected.slice(s![..2, .., ..])).unwrap().shape(), [2, 3, 40]);
    assert_eq!(plain.type1_array(&values).unwrap().shape(), SHAPE);
    let halves = settings().real_values().half_spectrum();
    let mut sets = halves.build(Points::from(&points).stacked(&[10, 30])).unwrap();
    assert_eq!(sets.type1_array(&Array1::ones(40)).unwrap().shape(), [2, 6, 3]);

    let mut type3 =
        Type3Plan::builder(2).device(&device()).build(&points, &points.slice(s![..7, ..])).unwrap();
    let spectra = type3.forward_array(&values).unwrap();
    assert_eq!([spectra.shape(), type3.adjoint_array(&spectra).unwrap().shape()], [[3, 7], [3, 40]]);
}

#[test]
fn transposed_arrays_are_refused() {
    let points = points();
    let values = values();
    let mut plan = settings().build(&points).unwrap();
    let mut solver = LeastSquares::builder(&settings()).build(&points).unwrap();
    let (mut modes, mut swapped) = (Array3::default((3, 6, 5)), Array3::default((3, 5, 6)));
    let in_columns = values.t().as_standard_layout().into_owned();
    let refusals = [
        ("shape", plan.type1(&values, &mut swapped).err()),
        ("shape", plan.type1(&in_columns, &mut modes).err()),
        ("shape", plan.type1_array(&in_columns).err()),
        ("shape", plan.type2_array(&swapped).err()),
        ("shape", plan.set_mode_weights(Weights::complex(&swapped)).err()),
        ("shape", solver.solve(&values, &mut swapped).err()),
        ("layout", plan.type1(&in_columns.t(), &mut modes).err()),
        ("layout", plan.type1(&values, &mut swapped.view_mut().permuted_axes([0, 2, 1])).err()),
        ("layout", settings().build(&points.slice(s![..;2, ..])).err()),
        ("number of coordinates per point", settings().build(&points.t()).err()),
    ];
    for (index, (expected, error)) in refusals.into_iter().enumerate() {
        assert!(
            matches!(error, Some(Error::InvalidArgument { name, .. }) if name == expected),
            "{index}: {error:?}"
        );
    }
}
