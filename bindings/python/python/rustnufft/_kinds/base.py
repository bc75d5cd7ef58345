"""What the package needs from a framework."""

import contextlib
import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from rustnufft import _native
from rustnufft._settings import Options, Shape

Array: TypeAlias = Any
"""An array of NumPy, CuPy, PyTorch or JAX, or whatever NumPy can convert."""

Stream: TypeAlias = tuple[int, object] | None
"""A `CUstream` and what keeps it alive. With `None` the call is done when it returns."""


class Kind(ABC):
    name: str
    xp: Any
    """The framework's module of array functions."""
    move_axis: Any
    """For `vmap`, under which PyTorch lacks `moveaxis`."""
    real: tuple[Any, Any]
    """The framework's types of single and of double precision."""
    complex: tuple[Any, Any]
    places_work = False
    """Whether the framework itself decides where a transform runs."""
    moves_models = False
    """Whether its users move a model between devices, and expect the plans in it to follow."""
    most_bytes_copied = 0
    """Larger arrays are borrowed. With zero, none is."""

    # `torch.compile` cannot index a tuple with a boolean in PyTorch 2.11.

    def real_type(self, double: bool) -> Any:
        return self.real[1 if double else 0]

    def complex_type(self, double: bool) -> Any:
        return self.complex[1 if double else 0]

    def number_type(self, double: bool, real: bool) -> Any:
        return self.real_type(double) if real else self.complex_type(double)

    def in_precision(self, data: Array, double: bool, may_be_real: bool = True) -> Array:
        return self.cast(data, self.number_type(double, may_be_real and not self.is_complex(data)))

    @abstractmethod
    def adopt(self, array: object, like: Array | None) -> Array:
        """Converts an array of NumPy, or a list, and puts it where `like` is."""

    def adopt_coordinates(self, array: object, like: Array | None) -> Array:
        """As `adopt`, for numbers that must not be rounded: a high frequency magnifies their error."""
        return self.adopt(array, like)

    @abstractmethod
    def gpu(self, array: Array) -> int | None: ...

    def place(self, array: Array) -> str:
        return "cpu" if (gpu := self.gpu(array)) is None else f"cuda:{gpu}"

    def home(self, array: Array, options: Options) -> int | None:
        """The GPU that a transform of the array runs on by default."""
        if not self.places_work:
            return self.gpu(array)
        if options.get("device") is not None:
            raise ValueError(f"{self.name} chooses the device: put the arrays there, and leave the option out")
        return None

    def on_device_of(self, array: Array) -> Any:
        """A context in which arithmetic on the array runs where it is."""
        return contextlib.nullcontext()

    def working_on(self, array: Array) -> Any:
        """As `on_device_of`, and the arithmetic runs at once if the array is a constant."""
        return self.on_device_of(array)

    @abstractmethod
    def cast(self, array: Array, dtype: Any) -> Array: ...

    def narrowed(self, name: str, array: Array, dtype: Any) -> Array:
        """As `cast`, but refuses numbers that leave the range of the type, unless they are negligible."""
        if array.dtype == dtype:
            return array
        if not (self.is_double(array) and self._loses_range(array, dtype)) or 0 in array.shape:
            return self.cast(array, dtype)
        with self.working_on(array):
            peak, limits = abs(self.detached(array)).max(), self.xp.finfo(dtype)
            is_lost = ((peak > 0) & (peak < float(limits.tiny))) | ((peak > float(limits.max)) & (peak < math.inf))
            remedy = f"outside the range of {dtype}: scale them, or use a higher precision"
            return self.cast(
                self.unless(is_lost, array, lambda: f"the numbers in {name} reach {peak!s}, which is {remedy}"), dtype
            )

    def unless(self, is_wrong: Array, array: Array, message: Callable[[], str]) -> Array:
        """Returns the array or refuses it. A trace cannot raise an error, so it gets NaN, which the native half refuses."""
        if self.is_abstract(is_wrong):
            return self.xp.where(is_wrong, math.nan, array)
        if is_wrong.any():
            raise ValueError(message())
        return array

    def _loses_range(self, array: Array, dtype: Any) -> bool:
        return not self.is_integer(array) and self.xp.finfo(array.dtype).bits > self.xp.finfo(dtype).bits

    def require_precision(self, double: bool) -> None:  # noqa: B027
        """Raises an error if results cannot have it."""

    @abstractmethod
    def empty(self, shape: Shape, dtype: Any, like: Array) -> Array: ...

    @abstractmethod
    def capsule(self, array: Array) -> object:
        """A DLPack capsule of the array, or of a contiguous copy if it is not contiguous itself."""

    def output_capsule(self, array: Array) -> object:
        """Of an array that is known to be writable."""
        return self.capsule(array)

    def stream(self, array: Array) -> Stream:
        return None

    def copy(self, array: Array) -> Array:
        return array.copy(order="C")

    def digestible(self, array: Array) -> object:
        """The capsule of floats that change if any of the array's numbers does."""
        return self.capsule(self.in_precision(self.detached(array), self.is_double(array)))

    def digest(self, array: Array, threads: int | None = None) -> int | None:
        """128 bits of them. It waits for the device."""
        return _native.Digester(threads).digest(self.stream(array), [self.digestible(array)], None)[0]

    def is_borrowed(self, array: Array) -> bool:
        """Whether an operator keeps only a reference and a digest, since a copy would cost as much as planning."""
        most = self.most_bytes_copied
        return bool(most and array.nbytes > most and array.dtype.kind in "fc" and array.flags.c_contiguous)

    def kept(self, array: Array) -> Array:
        """What an operator holds on to."""
        return array if self.is_borrowed(array) else self.copy(array)

    def stamp(self, array: Array) -> object:
        """`None`, or for an array that an operator follows, what shows most of its changes at once."""
        return None

    def conj(self, array: Array) -> Array:
        return array.conj()

    def multiply(self, first: Array, second: Array) -> Array:
        """For a product of arrays that the framework may differentiate."""
        return first * second

    def full(self, shape: Shape, number: float, dtype: Any, like: Array) -> Array:
        return self.xp.full(shape, number, dtype)

    def arange(self, length: int, like: Array) -> Array:
        return self.xp.arange(length)

    def is_complex(self, array: Array) -> bool:
        return bool(array.dtype.kind == "c")

    def is_integer(self, array: Array) -> bool:
        return array.dtype.kind in "biu"

    def is_double(self, array: Array) -> bool:
        """Integers count as double, since single would round them."""
        dtype = array.dtype
        if dtype.kind not in "biufc":
            raise TypeError(f"an array of {dtype} cannot be transformed: it needs numbers")
        return dtype.kind in "biu" or dtype.itemsize > (8 if dtype.kind == "c" else 4)

    def require_mutable(self, out: object) -> None:
        if not isinstance(out, self.xp.ndarray):
            raise TypeError(f"out is a {type(out).__name__}, but the result is an array of {self.name}")

    def is_writable(self, array: Array) -> bool:
        """Whether the native half can write it in place."""
        return bool(array.flags.carray)

    def require_writable(self, out: Array) -> None:
        if not self.is_writable(out):
            raise ValueError(
                "out must be writable, aligned and contiguous in row-major order, and not a lazy conjugate"
            )

    def stored(self, array: Array) -> object:
        """What a pickle holds in its place."""
        return array

    def to_numpy(self, array: Array) -> Array:
        return np.asarray(array)

    def assign(self, out: Array, array: Array) -> None:
        out[...] = array

    def note_written(self, out: Array) -> None:  # noqa: B027
        """Tells the framework that the native half wrote it."""

    def is_abstract(self, array: Array) -> bool:
        """Whether its numbers cannot be read, because the framework is mapping, recording or compiling."""
        return False

    def is_traced(self, array: Array) -> bool:
        """Whether it is abstract, or the framework would take derivatives through it."""
        return self.is_abstract(array)

    def is_variable(self, array: Array) -> bool:
        """Whether it may be traced in some later call."""
        return self.is_traced(array)

    def needs_rules(self, *arrays: object) -> bool:
        """Whether a call on these has to go through the rules that tell the framework its derivatives."""
        return self.places_work

    def is_recording(self) -> bool:
        """Whether even work on constants is being traced."""
        return False

    def is_exporting(self) -> bool:
        """Whether the trace being made may outlive this process."""
        return False

    def detached(self, array: Array) -> Array:
        return array

    def require_constant(self, name: str, array: Array) -> None:
        if self.is_traced(array) or self.is_recording():
            raise TypeError(
                f"{name} must be a constant here, but {self.name} is tracing: "
                "detach it, or make this call outside the traced function"
            )
