//! After any sequence of calls, refused ones too, a plan is the operator that its documentation says.

use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;
use rustnufft::Points;

use crate::properties::{Cloud, for_all, shapes};
use crate::support::*;

in_both_precisions!(any_order_of_calls);

#[derive(Clone, Debug)]
enum Call {
    SetPoints(Cloud),
    SetBadPoints(usize),
    /// Complex or real, or none.
    SetPointWeights(Option<bool>),
    SetModeWeights(Option<bool>, usize),
    TransformNans,
    TransformBadLengths,
    Check(usize),
}

fn calls() -> impl Strategy<Value = Call> {
    let kind = || option::of(any::<bool>());
    prop_oneof![
        3 => Cloud::any().prop_map(Call::SetPoints),
        1 => (1..3000usize).prop_map(Call::SetBadPoints),
        2 => kind().prop_map(Call::SetPointWeights),
        2 => (kind(), 1..4usize).prop_map(|(kind, maps)| Call::SetModeWeights(kind, maps)),
        1 => Just(Call::TransformNans),
        1 => Just(Call::TransformBadLengths),
        3 => (1..5usize).prop_map(Call::Check),
    ]
}

fn any_order_of_calls<T: Float>() {
    // This test is after stale state, whose errors are gross. A few random weights can make any
    // draw's error several times the tolerance, which speaks of unweighted random data.
    const STALE: f64 = 1e-3;
    let weights =
        |len, kind: Option<bool>| kind.map(|kind| Multipliers::random(len, kind, 5)).unwrap_or_default();
    let stories = (shapes(), Cloud::any(), 1..5usize, vec(calls(), 1..scaled(14, 7)));
    for_all(scaled(60, 4), stories, |(shape, cloud, max_batch, calls)| {
        let mut case = cloud.case(&shape);
        let mut plan = case.plan(case.builder::<T>(1e-5).max_batch(max_batch));
        for call in calls.into_iter().chain([Call::Check(1)]) {
            let (values, modes) = case.lengths();
            match call {
                Call::SetPoints(cloud) => {
                    case = Case { mode_weights: case.mode_weights, ..cloud.case(&shape) };
                    case.with_points(|points| plan.set_points(points)).unwrap();
                }
                Call::SetBadPoints(count) => {
                    let mut axes = Layout::Uniform.axes(&shape, count, 1);
                    axes[0][count - 1] = f64::NAN;
                    plan.set_points(Points::from_axes(&axes)).unwrap_err();
                }
                Call::SetPointWeights(kind) => {
                    case.point_weights = weights(case.points(), kind);
                    case.point_weights.hand_over(|weights| plan.set_point_weights(weights));
                }
                Call::SetModeWeights(kind, maps) => {
                    case.mode_weights = weights(maps * case.modes(), kind);
                    case.mode_weights.hand_over(|weights| plan.set_mode_weights(weights));
                }
                Call::TransformNans => {
                    type1(&mut plan, &poison(values), modes);
                    type2(&mut plan, &poison(modes), values);
                }
                Call::TransformBadLengths => {
                    _ = plan.type1(&poison(values + 1), &mut poison(modes)).unwrap_err()
                }
                Call::Check(batch) => {
                    _ = Problem::<T>::with_batch(case.clone(), batch).check_plan(&mut plan, STALE)
                }
            }
        }
    });
}
