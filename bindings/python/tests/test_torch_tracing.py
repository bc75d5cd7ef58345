"""Each of PyTorch's tracers records the transforms: its trace is right on other input."""

import io
import subprocess
import sys

import pytest

import exact
import rustnufft
from exact import assert_within

torch = pytest.importorskip("torch")
from torch.fx.experimental.proxy_tensor import make_fx

from rustnufft.torch import type1, type2, type3

SHAPE, TOL = (3, 4), 1e-11
X, F, S = exact.points(30, 2), exact.data(2, *SHAPE), exact.points(4, 2, seed=3)

pytestmark = pytest.mark.filterwarnings("ignore:.*trace", "ignore::DeprecationWarning")


class Everything(torch.nn.Module):
    def __init__(self, device):
        super().__init__()
        x, self.s = torch.tensor(X, device=device), torch.tensor(S, device=device)
        self.plan, self.type3 = rustnufft.Plan(x, SHAPE, TOL), rustnufft.Type3Plan(x, self.s, TOL)
        self.normal = rustnufft.NormalOperator(x, SHAPE, TOL, maps=torch.tensor(F, device=device))

    def forward(self, x, f):
        values = type2(x, f, TOL) + self.plan.type2(self.normal(f)) / 100
        modes = type1(x, values, SHAPE, TOL) / 30
        modes = rustnufft.inverse(x, values, SHAPE, TOL, damping=2.0, prior=modes)[0]
        modes = modes + self.plan.inverse(values, damping=1.0)[0]
        return type3(x, self.plan.type2(modes), self.s, TOL) + self.type3.forward(values)


def saved_and_loaded(module, inputs):
    torch.export.save(torch.export.export(module, inputs), file := io.BytesIO())
    del module.plan, module.type3, module.normal
    file.seek(0)
    return torch.export.load(file).module()


def compiled(module, inputs):
    torch.compiler.reset()
    return torch.compile(module, fullgraph=True, backend="aot_eager")


TRACERS = {
    "compile": compiled,
    "export": saved_and_loaded,
    "make_fx": lambda module, inputs: make_fx(module)(*inputs),
    "make_fx-pre-dispatch": lambda module, inputs: make_fx(module, pre_dispatch=True)(*inputs),
    "jit.trace": lambda module, inputs: torch.jit.trace(module, inputs, check_trace=False),
}
if not hasattr(torch.jit, "trace"):
    del TRACERS["jit.trace"]


def inputs(device, scale=1.0):
    return tuple(torch.tensor(scale * array, device=device, requires_grad=True) for array in (X, F))


@pytest.mark.parametrize("name", TRACERS)
def test_a_trace_and_its_gradients_are_right_on_other_input(name, device):
    def with_gradients(function):
        output = function(*(given := inputs(device, 0.7)))
        return output, *torch.autograd.grad(output.imag.square().sum(), given)

    module = Everything(device)
    expected = with_gradients(module)
    for pair in zip(with_gradients(TRACERS[name](module, inputs(device))), expected, strict=True):
        assert_within(*pair, 1e-8)


def test_linearize(device):
    ones = torch.ones(4, dtype=torch.complex64, device=device)
    x = torch.zeros(1, 1, device=device)
    for function in (lambda z: type2(x, z), rustnufft.Plan(x, 4).type2, lambda z: rustnufft.Plan(x, 4).type2(z)):
        assert_within(torch.func.linearize(function, ones)[1](ones), 4 * ones[:1], 1e-6)


def test_what_cannot_be_traced_refuses(device):
    x, f = (tensor.detach() for tensor in inputs(device))
    plan = rustnufft.Plan(x, SHAPE)
    for function in (lambda x: rustnufft.density_weights(x, SHAPE), lambda x: plan.point_gradient(f[0], x[:, 0])):
        for trace in (TRACERS[name] for name in ("make_fx", "jit.trace") if name in TRACERS):
            with pytest.raises(TypeError, match="must be a constant"):
                trace(function, (x,))


def test_a_trace_refuses_a_changed_plan_and_other_shapes(device):
    x, f = (tensor.detach() for tensor in inputs(device))
    plan = rustnufft.Plan(x, SHAPE, TOL)
    traced = make_fx(lambda f: plan.type2(f))(f)
    plan.set_points(2 * x)
    with pytest.raises(RuntimeError, match="was changed"):
        traced(f)
    with pytest.raises(ValueError, match=r"must end in \(3, 4\)"):
        make_fx(lambda f: type2(x, f))(f)(f.mT)


def test_a_compiled_function_follows_new_points_and_plans_without_recompiling_for_each(device):
    torch.compiler.reset()
    x, f = (tensor.detach() for tensor in inputs(device))
    plan = rustnufft.Plan(x, SHAPE, TOL)
    function = torch.compile(lambda plan, x, f: plan.type2(f) + type2(x, f, TOL), fullgraph=True, backend="aot_eager")
    for count in range(10, 22):
        plan.set_points(x[:count])
        assert_within(function(plan, x[:count], f), 2 * exact.type2(X[:count], F), 10 * TOL)


def test_a_compiled_plan_does_not_plan_again(device):
    x, f = (tensor.detach() for tensor in inputs(device))
    plan, misses = rustnufft.Plan(x, SHAPE, TOL), rustnufft.cache_info().misses
    assert_within(torch.compile(plan.type2, fullgraph=True, backend="aot_eager")(f), exact.type2(X, F), 10 * TOL)
    assert rustnufft.cache_info().misses == misses


@pytest.mark.parametrize("dynamic", [None, True])
def test_a_compiled_function_follows_new_shapes(dynamic, device):
    def there_and_back(x, f):
        values = type2(x, f, TOL)
        solution = rustnufft.inverse(x, values, f.shape[1:], TOL)[0]
        return type1(x, values, f.shape[1:], TOL), type1(x[:, 0], values, f.shape[1], TOL), solution

    torch.compiler.reset()
    function = torch.compile(there_and_back, fullgraph=True, backend="aot_eager", dynamic=dynamic)
    for count, shape in [(30, (2, 3, 4)), (25, (3, 2, 3)), (20, (4, 2, 2))]:
        given = torch.tensor(X[:count], device=device), torch.tensor(exact.data(*shape), device=device)
        for pair in zip(function(*given), there_and_back(*given), strict=True):
            assert_within(*pair, 1e-8)


def test_new_sizes_and_lengths_are_not_compiled_again(device):
    def images(x, c, like, lengths):
        modes = type1(x, c, like.shape, TOL, lengths=lengths)
        return rustnufft.inverse(
            x, type2(x, modes, TOL, lengths=lengths), like.shape, TOL, lengths=lengths, damping=1.0
        )[0]

    torch.compiler.reset()
    function = torch.compile(images, fullgraph=True, backend="aot_eager", dynamic=True)
    for step, (lengths, shape) in enumerate([([9, 21], (3, 4)), ([14, 11], (5, 3)), ([6, 13], (4, 7))]):
        x, c = (torch.tensor(array[: sum(lengths)], device=device) for array in (X, exact.data(30)))
        with torch.compiler.set_stance("fail_on_recompile" if step else "default"):
            assert_within(function(x, c, torch.empty(shape), lengths), images(x, c, torch.empty(shape), lengths), 1e-8)


def test_a_callback_breaks_the_graph_and_is_called(device):
    x, f = (tensor.detach() for tensor in inputs(device))

    @torch.compile(backend="aot_eager")
    def solve(f):
        return rustnufft.inverse(x, type2(x, f), SHAPE, callback=lambda report: report.iterations == 2)[1]

    assert solve(f).iterations == 2


def test_numpy_arrays_inside_a_compiled_function(device):
    f = torch.tensor(F, device=device)
    function = torch.compile(lambda f: (type2(X, f, TOL), rustnufft.type2(X, F, TOL)), backend="eager")
    for found in function(f):
        assert_within(found, exact.type2(X, F), 10 * TOL)


def test_meta_tensors_give_shapes():
    x, f = inputs("meta")
    values = rustnufft.Plan(x, SHAPE).type2(f) + type2(x, f) + rustnufft.Plan(X, SHAPE).type2(f)
    modes = rustnufft.inverse(x, values, SHAPE)[0]
    assert modes.is_meta and (values.shape, modes.shape, modes.dtype) == ((2, 30), f.shape, f.dtype)


def test_opcheck(device):
    module, (x, f) = Everything(device), inputs(device)
    graph = make_fx(module)(x, f).graph
    calls = {node.target: node for node in graph.nodes if str(node.target).startswith("rustnufft.")}
    assert len(calls) == 3
    for operator, node in calls.items():

        def example(node):
            given = node.meta["val"]
            return torch.rand(given.shape, dtype=given.dtype, device=device).mul(6).requires_grad_()

        torch.library.opcheck(operator, torch.fx.node.map_arg(node.args, example))


@pytest.mark.parametrize("home", ["cpu", "cuda"])
def test_cuda_graphs_of_a_compiled_plan(cuda, home):
    torch.compiler.reset()
    x, f = (tensor.detach() for tensor in inputs(cuda))
    x = x.to(home)
    plan = rustnufft.Plan(x, SHAPE, TOL)
    function = torch.compile(lambda f: plan.type1(plan.type2(f)), fullgraph=True, mode="reduce-overhead")
    for scale in (1, 2):
        plan.set_points(scale * x)
        for step in range(1, 5):
            expected = exact.type1(scale * X, exact.type2(scale * X, step * F), SHAPE)
            assert_within(function(step * f), expected, 10 * TOL)
    assert torch._inductor.cudagraph_trees.get_manager(0, create_if_none_exists=False).current_node.graph


def test_a_pytorch_without_the_jit_tracer():
    script = """
import torch
del torch.jit.trace, torch.jit.is_tracing, torch._C._get_tracing_state, torch._C._is_tracing
import rustnufft
modes = torch.ones(4, requires_grad=True)
(rustnufft.Plan(torch.zeros(1), 4).type2(modes) + rustnufft.type2(torch.zeros(1), modes)).real.sum().backward()
assert torch.allclose(modes.grad, torch.tensor(2.0))
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_inductor_keeps_the_conjugates_beside_convolutions(device):
    torch.compiler.reset()
    torch.manual_seed(0)
    maps = torch.tensor(exact.data(2, 3, 8, 8, dtype="complex64"), device=device, requires_grad=True)
    plan = rustnufft.Plan(torch.tensor(exact.points(90, 2, dtype="float32"), device=device), (8, 8))
    plan.set_mode_weights(maps)
    layers = [torch.nn.Conv2d(2, 2, 3, padding=1, device=device) for _ in range(2)]

    def network(image):
        for layer in layers:
            parts = layer(torch.view_as_real(image).permute(0, 3, 1, 2))
            image = plan.type1(plan.type2(torch.complex(parts[:, 0], parts[:, 1]))) / 500
        return image

    def with_gradients(function):
        image = torch.tensor(exact.data(2, 8, 8, dtype="complex64"), device=device, requires_grad=True)
        with torch.backends.cudnn.flags(enabled=False):
            output = function(image)
            return output, *torch.autograd.grad(output.real.square().sum(), [image, maps])

    for pair in zip(with_gradients(torch.compile(network, fullgraph=True)), with_gradients(network), strict=True):
        assert_within(*pair, 1e-4)
