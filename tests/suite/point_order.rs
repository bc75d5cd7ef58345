//! A plan's order of its points.

use rustnufft::{Plan, Points};

use crate::support::*;

#[test]
fn is_a_permutation_of_each_set_that_brings_neighbours_together() {
    let lengths = [700, 0, 1300];
    let x = Case::new(&[20_000], 2000, Layout::Uniform).axes.remove(0);
    let settings = Plan::<f64>::builder(&[20_000]).device(&device()).upsampling(2.0);
    let order = settings.build(Points::from(&x).stacked(&lengths)).unwrap().point_order().unwrap();
    let path = |order: &[usize]| order.windows(2).map(|pair| (x[pair[0]] - x[pair[1]]).abs()).sum::<f64>();
    for set in [0..700, 700..2000] {
        let mut sorted = order[set.clone()].to_vec();
        sorted.sort();
        assert!(sorted.iter().copied().eq(set.clone()));
        assert!(path(&order[set]) < 0.2 * path(&sorted));
    }
}

#[test]
fn tiny_plans_have_one_too() {
    let settings = Plan::<f32>::builder(&[8]).device(&device());
    assert_eq!(settings.build(&[0.5]).unwrap().point_order().unwrap(), [0]);
    assert!(settings.build(&[0.0; 0]).unwrap().point_order().unwrap().is_empty());
}
