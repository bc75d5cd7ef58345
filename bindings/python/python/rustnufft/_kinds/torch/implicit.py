"""First derivatives of a solve that the operator `rustnufft::solve` cannot describe.

From `H x = b` follows `dx = H⁻¹ (db - dH x)`: the derivative of the residual at a constant `x`, solved for.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeAlias

import torch
from torch import Tensor

from rustnufft._eager import eager
from rustnufft._kinds.base import Kind
from rustnufft._system import Solution, System

Operator: TypeAlias = Callable[[Tensor], Tensor]


class _Solved(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, residual: Tensor, solution: Tensor, solve: Callable[[Tensor], Solution]) -> Tensor:
        ctx.solve = solve
        return solution.clone()

    @staticmethod
    def backward(ctx: Any, cotangent: Tensor) -> tuple[Tensor, None, None]:
        if torch.is_grad_enabled():
            raise RuntimeError("this inverse has only first derivatives: call backward without create_graph")
        return ctx.solve(cotangent)[0], None, None


def solve(kind: Kind, system: System, constant: Operator, variable: Operator, right_side: Tensor) -> Solution:
    """Both operators are the system's, and only the second carries derivatives."""

    def iterate(right_side: Tensor) -> Solution:
        with torch.no_grad():
            return system.iterate(kind, constant, right_side.detach())

    modes, steps, residual = iterate(right_side)
    return _Solved.apply(right_side - variable(modes), modes, iterate), steps, residual


@eager
def solve_system(kind: Kind, system: System, right_side: Tensor) -> Solution:
    constant = replace(system, model=system.model.detached(), damping=system.damping.detach())
    return solve(
        kind, system, constant.operator(kind), lambda x: system.damped(system.model.apply(x, False), x), right_side
    )
