//! The forms that points and arrays may take all give what the plainest one does.

use std::sync::Arc;

use rustnufft::{Complex, Error, LeastSquares, Plan, Points, Spreader, View, ViewMut};

use crate::support::*;

fn settings(shape: &[usize]) -> rustnufft::PlanBuilder<f64> {
    Plan::builder(shape).device(&device()).deterministic(true)
}

fn modes_at<'a>(shape: &[usize], points: impl Into<Points<'a>>) -> Vec<Complex<f64>> {
    settings(shape).build(points).unwrap().type1_vec(&noise(40, 1)).unwrap()
}

#[test]
fn points() {
    let axes = Case::new(&[6, 5], 40, Layout::Uniform).axes;
    let (x, y) = (&axes[0], &axes[1]);
    let expected = modes_at(&[6, 5], &[x, y]);
    let pairs = Vec::from_iter((0..40).map(|j| [x[j], y[j]]));
    let buffers = Vec::from_iter(axes.iter().map(|axis| device().upload(axis).unwrap()));
    let forms: [Points; 7] = [
        (&pairs).into(),
        pairs.as_slice().into(),
        (&axes).into(),
        axes.as_slice().into(),
        vec![&x[..], &y[..]].into(),
        (&vec![x, y]).into(),
        (&buffers).into(),
    ];
    assert!(forms.iter().all(|points| modes_at(&[6, 5], points) == expected));

    let boxed = Box::<[f64]>::from(&x[..]);
    let shared = Arc::<[f64]>::from(&x[..]);
    let forms: [Points; 5] =
        [x.into(), x[..].into(), (&boxed).into(), (&shared).into(), (&buffers[0]).into()];
    assert!(forms.iter().all(|points| modes_at(&[9], points) == modes_at(&[9], &[x])));
    assert_refused!(settings(&[6, 5]).build(x), Error::InvalidArgument { .. });
    assert_refused!(settings(&[6, 5, 4]).build(&pairs), Error::InvalidArgument { .. });
}

#[test]
fn arrays() {
    let mut plan = settings(&[9]).build(&Case::new(&[9], 40, Layout::Uniform).axes).unwrap();
    let mut values = noise::<f64>(40, 1);
    let expected = plan.type1_vec(&values).unwrap();
    assert_eq!(plan.type1_vec(&Arc::<[_]>::from(&values[..])).unwrap(), expected);
    assert_eq!(plan.type1_vec(&mut values[..]).unwrap(), expected);

    let mut modes = Box::<[_]>::from([Complex::ZERO; 9]);
    plan.type1(&Box::<[_]>::from(&values[..]), &mut modes).unwrap();
    assert_eq!(*modes, expected);

    let parts = Vec::from_iter(values.iter().flat_map(|z| [z.re, z.im]));
    let mut output = [0.0; 18];
    let mut view = ViewMut::from(&mut output).into_complex().unwrap();
    for _ in 0..2 {
        plan.type1(View::from(&parts).into_complex().unwrap(), &mut view).unwrap();
    }
    assert_eq!(view.as_mut_slice().unwrap(), expected);
    assert_refused!(View::from(&parts[1..]).into_complex(), Error::LengthMismatch { found: 79, .. });
    let buffer = device().upload(&parts).unwrap();
    assert_eq!(buffer.slice(1..79).unwrap().into_complex().is_err(), on_gpu());
}

#[test]
fn operators_describe_themselves_briefly() {
    let x = vec![0.5; 10_000];
    let settings = settings(&[32]);
    let solver = LeastSquares::builder(&settings).weights(&x);
    assert!(format!("{:?} {solver:?}", Points::from(&x)).len() < 2000);

    let info = solver.build(&x).unwrap().info();
    assert!(info.modes == [32] && info.points == 10_000 && info.method.contains("conjugate gradients"));
    let spreader = Spreader::<f64>::builder(&[32, 40]).device(&device()).build(&[&x, &x]).unwrap();
    let info = spreader.info();
    assert_eq!((&*info.grid, info.width, info.upsampling), (&[32, 40][..], spreader.kernel().width(), 2.0));
}
