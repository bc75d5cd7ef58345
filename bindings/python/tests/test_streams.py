"""Work is queued on the framework's current stream, behind whatever is making its input."""

import numpy as np
import pytest

import exact
import rustnufft
from exact import assert_within

X, F, S = exact.points(500, 2), exact.data(16, 16), exact.points(40, 2, seed=2)


@pytest.mark.parametrize("name", ["torch", "cupy"])
def test_inputs_made_on_other_streams(name, cuda):
    framework = pytest.importorskip(name)
    if name == "torch":
        put, new_stream = (lambda array: framework.tensor(array, device=cuda)), framework.cuda.Stream
    else:
        put, new_stream = framework.asarray, lambda: framework.cuda.Stream(non_blocking=True)
    x, f, s, busy = put(X), put(F), put(S), put(np.eye(4096))
    plan, type3 = rustnufft.Plan(x, F.shape), rustnufft.Type3Plan(x, s)
    normal = rustnufft.NormalOperator(x, F.shape)
    for scale in [1, 2, 3]:
        # CuPy destroys each stream as soon as nothing refers to it.
        with new_stream():
            late = scale * (busy @ busy @ busy)[0, 0]
            values = plan.type2(late * f)
            found = [values, type3.forward(values), normal(late * f), rustnufft.type2(late * x, f)]
            found = [exact.to_numpy(array) for array in found]
        values = exact.type2(X, scale * F)
        expected = [values, exact.type3(X, values, S), exact.type1(X, values, F.shape), exact.type2(scale * X, F)]
        for pair in zip(found, expected, strict=True):
            assert_within(*pair, 2e-6)


def test_a_plan_can_be_captured_in_a_graph(cuda):
    torch = pytest.importorskip("torch")
    plan, f = rustnufft.Plan(torch.tensor(X, device=cuda), F.shape), torch.zeros(F.shape, dtype=torch.cdouble).cuda()
    plan.type2(f)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        values = plan.type2(f)
    f.copy_(torch.tensor(F))
    graph.replay()
    assert_within(values, exact.type2(X, F), 1e-6)
