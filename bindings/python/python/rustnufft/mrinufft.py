"""A backend for mri-nufft. After ``import rustnufft.mrinufft``, ``get_operator("rustnufft")`` gives it."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any, Unpack

import numpy as np
from mrinufft._utils import proper_trajectory
from mrinufft.operators.base import FourierOperatorBase

from rustnufft._kinds import NUMPY, Array, gather, kind_of, own
from rustnufft._plans import Plan
from rustnufft._settings import Options
from rustnufft._solve import density_weights

__all__ = ["MRIRustNUFFT"]


class MRIRustNUFFT(FourierOperatorBase):  # type: ignore[misc]
    """mri-nufft's operator, with its arguments, shapes and scaling.

    It runs where the data is, unless the option `device` is given, and a result is of the data's kind.

    Args:
        n_trans: How many vectors are transformed at once. With `None` the plan chooses.
        eps: The bound on the relative l2 error.
        **options: See `rustnufft.Options`.
    """

    backend = "rustnufft"
    available = True
    autograd_available = True

    def __init__(
        self,
        samples: Array,
        shape: Sequence[int],
        density: Any = False,
        n_coils: int = 1,
        n_batchs: int = 1,
        n_trans: int | None = None,
        smaps: Any = None,
        squeeze_dims: bool = True,
        eps: float = 1e-6,
        **options: Unpack[Options],
    ) -> None:
        super().__init__()
        self._eps, self._max_batch, self._options, self._is_conjugated = eps, n_trans, options, False
        # By GPU, each with the maps that it was last given.
        self._plans: dict[int | None, tuple[Plan, Array]] = {}
        self.shape, self.n_coils, self.n_batchs, self.n_trans = shape, n_coils, n_batchs, n_trans or 1
        self.squeeze_dims = squeeze_dims
        self._samples = proper_trajectory(_on_host(samples), normalize="pi")
        self.dtype = self._samples.dtype
        self.compute_density(density if kind_of(density) is NUMPY else _on_host(density))
        if smaps is None or callable(smaps) or isinstance(smaps, str | dict):
            self.compute_smaps(smaps)
        else:
            self.smaps = smaps.reshape(n_coils, *self.shape)

    @property
    def smaps(self) -> Array:
        return self._smaps

    @smaps.setter
    def smaps(self, maps: Array) -> None:
        if maps is not None:
            if tuple(maps.shape[1:]) != self.shape:
                raise ValueError(f"smaps have shape {tuple(maps.shape)}, but need one axis and then {self.shape}")
            self.n_coils = maps.shape[0]
        self._smaps = maps
        self._plans = {gpu: (plan, ...) for gpu, (plan, _) in self._plans.items()}

    def update_samples(self, new_samples: Array, *, unsafe: bool = False) -> None:
        """With `unsafe` they are taken as radians, of shape (M, d)."""
        samples = _on_host(new_samples) if unsafe else proper_trajectory(_on_host(new_samples), normalize="pi")
        for plan, _ in self._plans.values():
            plan.set_points(samples)
        self._samples = samples
        if self._density_method is not None:
            self.compute_density(self._density_method)

    def op(self, data: Array, ksp: Array | None = None) -> Array:
        """From images to samples of shape (batch, coils, M), which are also written to `ksp`."""
        self.check_shape(image=data, ksp=ksp)
        coils = () if self.uses_sense else (self.n_coils,)
        images = self._conjugated(data.reshape(self.n_batchs, *coils, *self.shape))
        return self._result(self._plan(images).type2(images), self.ksp_full_shape, ksp)

    def adj_op(self, coeffs: Array, img: Array | None = None) -> Array:
        """From samples, times the density, to images of shape (batch, 1 or coils, *shape), also written to `img`."""
        self.check_shape(image=img, ksp=coeffs)
        values = self._conjugated(coeffs.reshape(self.ksp_full_shape))
        if self.uses_density:
            kind, (values, density) = gather(values, self.density, move=True)
            with kind.on_device_of(values):
                values = values * density
        return self._result(self._plan(values).type1(values), self.img_full_shape, img)

    def data_consistency(self, image_data: Array, obs_data: Array) -> Array:
        """The gradient ``adj_op(op(image_data) - obs_data)``."""
        _, (predicted, observed) = gather(self.op(image_data), obs_data)
        return self.adj_op(predicted - observed.reshape(predicted.shape))

    def toggle_grad_traj(self) -> None:
        """Conjugates the operator, as mri-nufft's gradient in the samples needs."""
        self._is_conjugated = not self._is_conjugated

    @contextlib.contextmanager
    def grad_traj_plan(self) -> Iterator[None]:
        self.toggle_grad_traj()
        try:
            yield
        finally:
            self.toggle_grad_traj()

    @classmethod
    def pipe(
        cls,
        kspace_loc: Array,
        volume_shape: Sequence[int],
        max_iter: int = 10,
        osf: float = 2,
        normalize: bool = True,
        **options: Any,
    ) -> Array:
        """Density weights with which `adj_op` nearly inverts `op`, whatever `osf` and `normalize` are."""
        weights = density_weights(
            proper_trajectory(kspace_loc, normalize="pi"), volume_shape, iterations=max_iter, **options
        )
        return weights * float(np.prod(volume_shape) * 2 ** len(volume_shape))

    def _plan(self, data: Array) -> Plan:
        kind, data = own(data)
        gpu = kind.gpu(data)
        if gpu not in self._plans:
            options: Any = {"device": "cpu" if gpu is None else f"cuda:{gpu}", **self._options}
            plan = Plan(self._samples, self.shape, self._eps, dtype=self.dtype, max_batch=self._max_batch, **options)
            self._plans[gpu] = plan, None
        plan, maps = self._plans[gpu]
        if maps is not self._smaps:
            plan.set_mode_weights(self._smaps if gpu is not None or self._smaps is None else _on_host(self._smaps))
            self._plans[gpu] = plan, self._smaps
        return plan

    def _conjugated(self, array: Array) -> Array:
        return array.conj() if self._is_conjugated else array

    def _result(self, array: Array, shape: Sequence[int], out: Array | None) -> Array:
        array = self._conjugated(array).reshape(shape) / float(self.norm_factor)
        if out is not None:
            out[...] = array.reshape(out.shape)
        if self.squeeze_dims:
            array = array.reshape(*(length for length in shape[:2] if length != 1), *shape[2:])
        return array


def _on_host(array: Array) -> Array:
    if hasattr(array, "detach"):
        array = array.numpy(force=True)
    return np.array(array.get() if hasattr(array, "get") else array, order="C")
