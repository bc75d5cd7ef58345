"""Each row prepares a feature's call and the plain one. The sizes here are the large ones."""

import importlib
import itertools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import rustnufft
from rustnufft import Plan, Type3Plan, WideField

from feature.interfaces import ARRAYS, EAGER, EVERY, JIT, Data, Row
from machine import Array
from race import Action

Pair = tuple[Action, Action]
ROWS: list[Row] = []
TOL = 1e-4
UNCOMPILED = ARRAYS, EAGER, JIT


def row(title: str, plain: str, *interfaces: str) -> Callable[[Callable[[Data], Pair]], None]:
    return lambda prepare: ROWS.append(Row(prepare.__name__, title, plain, interfaces or (ARRAYS,), prepare))


def unequal_lengths(points: int) -> list[int]:
    """Of sets of about 225 points."""
    cuts = np.random.default_rng(1).integers(0, points, max(points // 225, 2) - 1)
    return [int(length) for length in np.diff([0, *np.sort(cuts), points])]


@row("Types 2 and 1 of a plan, 8 vectors", "The same from arrays", *EVERY[1:])
def plan(data: Data) -> Pair:
    x, shape = data.draw((256, 256), 100_000, "radial")
    own, plain, f = Plan(data.own(x), shape, TOL), Plan(x, shape, TOL), data.noise(8, *shape)
    return data.call(lambda f: own.type1(own.type2(f)), f), lambda: plain.type1(plain.type2(f))


@row("A plan of a frozen parameter", "A plan of a tensor", EAGER)
def frozen(data: Data) -> Pair:
    x, shape = data.draw((256, 256), 100_000, "radial")
    parameter = importlib.import_module("torch").nn.Parameter(data.own(x), requires_grad=False)
    own, plain, f = Plan(parameter, shape, TOL), Plan(data.own(x), shape, TOL), data.noise(8, *shape)
    return data.call(own.type2, f), data.call(plain.type2, f)


@row("`type1` on the plan cache", "A plan", *EVERY)
def function(data: Data) -> Pair:
    x, shape = data.draw((512, 512), 2_000_000)
    plain, c = Plan(x, shape, TOL), data.noise(len(x))
    return data.call(lambda x, c: rustnufft.type1(x, c, shape, TOL), x, c), lambda: plain.type1(c)


@row("`type1(lengths=)`, unequal sets", "Making and running a stacked plan", *UNCOMPILED)
def sets(data: Data) -> Pair:
    x, shape = data.draw((2000,), 225_000)
    c, lengths = data.noise(len(x)), unequal_lengths(len(x))
    call = data.call(lambda x, c: rustnufft.type1(x, c, shape, TOL, lengths=lengths), x, c)
    return call, lambda: Plan(x, shape, TOL, lengths=lengths).type1(c)


@row("`type3(lengths=)`, unequal sets", "Making and running a stacked plan", *UNCOMPILED)
def sets_of_type3(data: Data) -> Pair:
    x, _ = data.draw((2000,), 67_500)
    c, lengths, s = data.noise(len(x)), unequal_lengths(len(x)), 300 * data.draw((2000,), 3000)[0]
    call = data.call(lambda x, c, s: rustnufft.type3(x, c, s, TOL, lengths=lengths), x, c, s)
    return call, lambda: Type3Plan(x, s, TOL, lengths=lengths).forward(c)


@row("`mask=`, which keeps 90%", "No mask", *UNCOMPILED)
def mask(data: Data) -> Pair:
    x, shape = data.draw((512, 512), 2_000_000)
    c, keep = data.noise(len(x)), data.noise(len(x)).real < 1.28
    call = data.call(lambda x, c, keep: rustnufft.type1(x, c, shape, TOL, mask=keep), x, c, keep)
    return call, data.call(lambda x, c: rustnufft.type1(x, c, shape, TOL), x, c)


@row("`mask=` in a new plan", "No mask")
def mask_of_a_plan(data: Data) -> Pair:
    x, shape = data.draw((512, 512), 2_000_000)
    c, keep = data.noise(len(x)), data.noise(len(x)).real < 1.28
    return lambda: Plan(x, shape, TOL, mask=keep).type1(c), lambda: Plan(x, shape, TOL).type1(c)


@row("`periods=` in a new plan", "Radians")
def periods(data: Data) -> Pair:
    x, shape = data.draw((512, 512), 2_000_000)
    c, box = data.noise(len(x)), x * np.float32(100 / math.tau)
    return lambda: Plan(box, shape, TOL, periods=100).type1(c), lambda: Plan(x, shape, TOL).type1(c)


@row("A tuple of axes in a new plan", "One array")
def axes(data: Data) -> Pair:
    x, shape = data.draw((512, 512), 4_000_000)
    c, each = data.noise(len(x)), tuple(data.xp.ascontiguousarray(x.T))
    return lambda: Plan(each, shape, TOL).type1(c), lambda: Plan(x, shape, TOL).type1(c)


@row("Single precision at 1.2e-7", "At 1e-6")
def widened(data: Data) -> Pair:
    x, shape = data.draw((512, 512), 2_000_000)
    c = data.noise(len(x))
    return lambda: rustnufft.type1(x, c, shape, 1.2e-7), lambda: rustnufft.type1(x, c, shape, 1e-6)


@row("Type 2 and its gradients in the modes and the points, 3D", "A plan's three calls", EAGER, JIT)
def point_gradient(data: Data) -> Pair:
    x, shape = data.draw((96, 96, 96), 2_000_000, "radial")
    plain, f, c = Plan(x, shape, TOL), data.noise(*shape), data.noise(len(x))

    def step(x: Any, f: Any, c: Any) -> Any:
        if data.interface == JIT:
            values, pullback = importlib.import_module("jax").vjp(lambda x, f: rustnufft.type2(x, f, TOL), x, f)
            return values, pullback(c)
        x, f = x.detach().requires_grad_(), f.detach().requires_grad_()
        return rustnufft.type2(x, f, TOL).backward(c)

    return data.call(step, x, f, c), lambda: (plain.type2(f), plain.type1(c), plain.point_gradient(f, c))


@row("12 low-rank terms", "A batch of 12")
def terms(data: Data) -> Pair:
    x, shape = data.draw((256, 256), 131_072, "radial")
    f, plain = data.noise(12, *shape), Plan(x, shape, TOL)
    own = rustnufft.LowRankPlan(x, shape, TOL, point_maps=data.noise(12, len(x)), mode_maps=f)
    return lambda: own.type2(f[0]), lambda: plain.type2(f)


def fastest_product(data: Data, x: Array, maps: Array) -> Action:
    plain, f = Plan(x, maps.shape[1:], TOL, maps=maps), data.noise(*maps.shape[1:])
    normal = plain.normal_operator()
    forms: list[Action] = [lambda: normal(f), lambda: plain.type1(plain.type2(f))]
    return min(forms, key=lambda form: min(data.machine.seconds(form) for _ in range(3)))


def solve(data: Data, modes: tuple[int, ...], points: int) -> Pair:
    x, shape = data.draw(modes, points, "radial")
    maps, y = data.noise(8, *shape), data.noise(8, len(x))
    product = fastest_product(data, x, maps)

    def run(x: Any, y: Any, maps: Any) -> Any:
        return rustnufft.inverse(x, y, shape, TOL, maps=maps, damping=1e-3, max_iterations=20)[0]

    return data.call(run, x, y, maps), lambda: [product() for _ in range(20)]


@row("`inverse`, 2D, 8 coils, 20 iterations", "20 products", *UNCOMPILED)
def solve_2d(data: Data) -> Pair:
    return solve(data, (256, 256), 100_000)


@row("The same in 3D", "20 products")
def solve_3d(data: Data) -> Pair:
    return solve(data, (128,) * 3, 2_000_000) if data.machine.on_gpu else solve(data, (64,) * 3, 250_000)


@row("A training step with a trajectory and 12 coils for each item", "16 products for each item", EAGER)
def training(data: Data) -> Pair:
    torch, items = importlib.import_module("torch"), 8 if data.machine.on_gpu else 2
    x, shape = data.draw((256, 256), 48_000 * items, "radial")
    x = x[: len(x) // items * items].reshape(items, -1, 2)
    maps, y, prior = data.noise(items, 12, *shape), data.noise(items, 12, x.shape[1]), data.noise(items, *shape)
    products = [fastest_product(data, *own) for own in zip(x, maps, strict=True)]

    def item(x: Any, maps: Any, y: Any, prior: Any) -> Any:
        return rustnufft.inverse(x, y, shape, TOL, maps=maps, damping=1e3, prior=prior, max_iterations=8)[0]

    def step(x: Any, maps: Any, y: Any, prior: Any) -> None:
        torch.vmap(item)(x, maps, y, prior.detach().requires_grad_()).abs().sum().backward()

    return data.call(step, x, maps, y, prior), lambda: [product() for product in products for _ in range(16)]


@row("`normal_operator()` of many frames, 12 coils", "Types 2 and 1")
def frames(data: Data) -> Pair:
    count = 100 if data.machine.on_gpu else 20
    x, shape = data.draw((256, 256), 6500 * count, "radial")
    lengths = [len(x) // count] * count
    plain = Plan(x[: sum(lengths)], shape, TOL, lengths=lengths, maps=data.noise(12, *shape))
    normal, f = plain.normal_operator(), data.noise(count, *shape)
    return lambda: normal(f), lambda: plain.type1(plain.type2(f))


@row("`density_weights`, 3D", "20 pairs of real transforms")
def density(data: Data) -> Pair:
    x, shape = data.draw(*(((128,) * 3, 2_000_000) if data.machine.on_gpu else ((64,) * 3, 250_000)), "radial")
    plain, c = Plan(x, shape, 1e-3), data.noise(len(x)).real.copy()
    return (
        lambda: rustnufft.density_weights(x, shape),
        lambda: [plain.type2(plain.type1(c), real=True) for _ in range(20)],
    )


@row("An `Accumulator` of eight chunks", "Making and running one plan")
def chunks(data: Data) -> Pair:
    x, shape = data.draw((128,) * 3, 8_000_000)
    c, step = data.noise(len(x)), -(-len(x) // 8)

    def chunked() -> Any:
        total = rustnufft.Accumulator(shape, TOL, dtype="complex64", device="cuda" if data.machine.on_gpu else "cpu")
        for first in range(0, len(x), step):
            total.add(x[first : first + step], c[first : first + step])
        return total.modes()

    return chunked, lambda: Plan(x, shape, TOL).type1(c)


@row("A `WideField`'s type 1", "The same from arrays", EAGER, JIT)
def wide_field(data: Data) -> Pair:
    x, (side, _, _) = data.draw((2048 if data.machine.on_gpu else 1024,) * 3, 1_000_000, "gaussian")
    uvw, vis = x * data.xp.asarray([side / 2, side / 2, side / 12], "f4"), data.noise(len(x))
    own, plain = (WideField(one, side, 0.2 / side, TOL) for one in (data.own(uvw), uvw))
    return data.call(lambda vis: own.type1(vis), vis), lambda: plain.type1(vis)


@row("Making and running a `Type3Plan`", "Running it")
def new_type3(data: Data) -> Pair:
    x, shape = data.draw((380, 380), 100_000)
    s, c = np.float32(shape[0] / math.tau) * x[::-1], data.noise(len(x))
    plain = Type3Plan(x, s, TOL)
    return lambda: Type3Plan(x, s, TOL).forward(c), lambda: plain.forward(c)


@row("A plan of a new length, 1D", "Of the same length again")
def new_length(data: Data) -> Pair:
    x, (usual,) = data.draw((100_000,), 800, precision="f64")
    c, lengths = (
        data.noise(len(x)),
        itertools.cycle(np.random.default_rng(1).integers(usual // 2, 3 * usual // 2, 9999)),
    )
    return lambda: Plan(x, next(lengths), 1e-9).type1(c), lambda: Plan(x, usual, 1e-9).type1(c)


@row("A stack of stars", "A 2D batch and an FFT")
def stars(data: Data) -> Pair:
    (star, shape), slices, xp = data.draw((256, 256), 100_000, "radial"), 64 if data.machine.on_gpu else 16, data.xp
    z = (xp.arange(slices, dtype="f4") - slices // 2) * np.float32(math.tau / slices)
    x = xp.concatenate([xp.repeat(z, len(star))[:, None], xp.tile(star, (slices, 1))], 1)
    whole, flat, c = Plan(x, (slices, *shape), TOL), Plan(star, shape, TOL), data.noise(slices, len(star))
    return lambda: whole.type1(c.ravel()), lambda: xp.fft.ifft(flat.type1(c), axis=0)


@row("A third axis of two modes", "A 2D batch of two")
def thin_axis(data: Data) -> Pair:
    x, shape = data.draw((2, 700, 700), 500_000)
    thin, flat, c = Plan(x, shape, TOL), Plan(x[:, 1:].copy(), shape[1:], TOL), data.noise(len(x))
    return lambda: thin.type1(c), lambda: flat.type1(data.xp.stack([c * data.xp.exp(-1j * x[:, 0]), c]))


@row("4³ modes in a new plan", "64³ modes")
def few_modes(data: Data) -> Pair:
    x, shape = data.draw((64, 64, 64), 4_000_000)
    c = data.noise(len(x))
    return lambda: Plan(x, (4, 4, 4), TOL).type1(c), lambda: Plan(x, shape, TOL).type1(c)


@row("A stacked plan of unequal sets", "A loop over a plan for each set")
def stacked(data: Data) -> Pair:
    x, shape = data.draw((1000,), 225_000)
    c, lengths = data.noise(len(x)), unequal_lengths(len(x))
    parts = [slice(*ends) for ends in itertools.pairwise(np.cumsum([0, *lengths]))]
    own, plans = Plan(x, shape, TOL, lengths=lengths), [Plan(x[part], shape, TOL) for part in parts]
    return lambda: own.type1(c), lambda: [one.type1(c[part]) for one, part in zip(plans, parts, strict=True)]


@row("Type 2 with complex weights on the points and the modes", "Without them")
def weights(data: Data) -> Pair:
    x, shape = data.draw((1024, 1024), 4_000_000)
    own, plain, f = Plan(x, shape, TOL), Plan(x, shape, TOL), data.noise(*shape)
    own.set_point_weights(data.noise(len(x)))
    own.set_mode_weights(f)
    return lambda: own.type2(f), lambda: plain.type2(f)


@row("Type 2 at points in their `point_order`", "In a random order")
def order(data: Data) -> Pair:
    x, shape = data.draw((1024, 1024), 4_000_000)
    plain, f = Plan(x, shape, TOL), data.noise(*shape)
    own = Plan(x[data.xp.asarray(plain.point_order())], shape, TOL)
    return lambda: own.type2(f), lambda: plain.type2(f)


@row("Type 1 with `deterministic`, 3D", "Without it")
def deterministic(data: Data) -> Pair:
    x, shape = data.draw((128,) * 3, 4_000_000)
    own, plain, c = Plan(x, shape, TOL, deterministic=True), Plan(x, shape, TOL), data.noise(len(x))
    return lambda: own.type1(c), lambda: plain.type1(c)


@row("The normal operator", "Types 2 and 1")
def normal(data: Data) -> Pair:
    x, shape = data.draw((1024, 1024), 4_000_000)
    plain, f = Plan(x, shape, TOL), data.noise(*shape)
    own = plain.normal_operator()
    return lambda: own(f), lambda: plain.type1(plain.type2(f))


@row("Type 3 from three clusters that are far apart", "From one cluster")
def clusters(data: Data) -> Pair:
    x, _ = data.draw((80, 80), 300_000, precision="f64")
    centres = data.xp.asarray([[0, 0], [3000, -1000], [-2000, 2500]])[data.xp.arange(len(x)) % 3]
    s, c = 13 * x[::-1], data.noise(len(x))
    own, plain = Type3Plan(x / 6 + centres, s, 1e-6), Type3Plan(x / 6, s, 1e-6)
    return lambda: own.forward(c), lambda: plain.forward(c)


@row("`type1` under a `memory_limit` of a quarter of its points", "With no limit, at new points")
def limit(data: Data) -> Pair:
    x, shape = data.draw((377, 377), 64_000_000, precision="f64")
    c = data.noise(len(x))
    return lambda: rustnufft.type1(x, c, shape, TOL, memory_limit=x.nbytes // 4), lambda: Plan(x, shape, TOL).type1(c)
