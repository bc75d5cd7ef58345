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
        upsampfac: The option `upsampling`, by the other backends' name. With 0 the plan chooses.
        nthreads: The option `threads`, likewise. With 0 it is all cores, and a GPU ignores it.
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
        upsampfac: float | None = None,
        nthreads: int | None = None,
        **options: Unpack[Options],
    ) -> None:
        super().__init__()
        self._eps, self._max_batch, self._is_conjugated = eps, n_trans, False
        self._options = {"upsampling": upsampfac or None, **options}
        self._threads = nthreads or None
        # By GPU and by whether it has the maps, each with the digests of the samples and the maps that it was given.
        self._plans: dict[tuple[int | None, bool], tuple[Plan, int | None, int | None]] = {}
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

    def update_samples(self, new_samples: Array, *, unsafe: bool = False) -> None:
        """With `unsafe` they are taken as radians, of shape (M, d)."""
        samples = _on_host(new_samples) if unsafe else proper_trajectory(_on_host(new_samples), normalize="pi")
        if not np.isfinite(samples).all():
            raise ValueError("a sample is NaN or infinite: every coordinate must be finite")
        self._samples = samples
        if self._density_method is not None:
            self.compute_density(self._density_method)

    def op(self, data: Array, ksp: Array | None = None) -> Array:
        """From images to samples of shape (batch, coils, M), which are also written to `ksp`."""
        self.check_shape(image=data, ksp=ksp)
        coils = () if self.uses_sense else (self.n_coils,)
        images = self._conjugated(data.reshape(self.n_batchs, *coils, *self.shape))
        return self._result(self._plan(images, self._smaps).type2(images), self.ksp_full_shape, ksp)

    def adj_op(self, coeffs: Array, img: Array | None = None) -> Array:
        """From samples, times the density, to images of shape (batch, 1 or coils, *shape), also written to `img`."""
        self.check_shape(image=img, ksp=coeffs)
        values = self._weighted(self._conjugated(coeffs.reshape(self.ksp_full_shape)))
        return self._result(self._plan(values, self._smaps).type1(values), self.img_full_shape, img)

    def _op(self, image: Array, coeffs: Array) -> Array:
        """mri-nufft's bare transform of some coils' images into `coeffs`, with no maps and no scaling."""
        images = self._conjugated(image.reshape(-1, *self.shape))
        coeffs[...] = self._conjugated(self._plan(images, None).type2(images)).reshape(coeffs.shape)
        return coeffs

    def _adj_op(self, coeffs: Array, image: Array) -> Array:
        """The adjoint of `_op`, of the samples times the density, into `image`."""
        values = self._weighted(self._conjugated(coeffs.reshape(-1, self.n_samples)))
        image[...] = self._conjugated(self._plan(values, None).type1(values)).reshape(image.shape)
        return image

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
        """Density weights with which `adj_op` nearly inverts `op`, whatever `osf`, `upsampfac` and `normalize` are."""
        if threads := options.pop("nthreads", None):
            options["threads"] = threads
        options.pop("upsampfac", None)
        weights = density_weights(
            proper_trajectory(kspace_loc, normalize="pi"), volume_shape, iterations=max_iter, **options
        )
        return weights * float(np.prod(volume_shape) * 2 ** len(volume_shape))

    def _plan(self, data: Array, maps: Array | None) -> Plan:
        """Callers change the samples and the maps in place, so each call compares their digests."""
        kind, data = own(data)
        gpu = kind.gpu(data)
        options: Any = {"device": "cpu" if gpu is None else f"cuda:{gpu}", **self._options}
        if str(options["device"]) == "cpu":
            options.setdefault("threads", self._threads)
        of_samples = NUMPY.digest(self._samples, self._threads)
        of_maps = None if maps is None else kind_of(maps).digest(maps, self._threads)
        key = gpu, maps is not None
        plan, known_samples, known_maps = self._plans.pop(key, (None, None, None))
        if plan is None:
            plan = Plan(self._samples, self.shape, self._eps, dtype=self.dtype, max_batch=self._max_batch, **options)
        elif of_samples != known_samples:
            plan.set_points(self._samples)
        if of_maps != known_maps:
            plan.set_mode_weights(_on_host(maps) if gpu is None else maps)
        self._plans[key] = plan, of_samples, of_maps
        return plan

    def _weighted(self, values: Array) -> Array:
        if not self.uses_density:
            return values
        kind, (values, density) = gather(values, self.density, move=True)
        with kind.on_device_of(values):
            return values * density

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
    kind, array = own(array)
    return np.array(kind.to_numpy(array), order="C")
