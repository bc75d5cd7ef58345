"""What the package needs from a framework."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

from rustnufft import _native
from rustnufft._settings import Shape
from rustnufft._transform import Transform

Array: TypeAlias = Any
"""An array of NumPy, CuPy, PyTorch or JAX, or whatever NumPy can convert."""

Stream: TypeAlias = tuple[int, object] | None
"""A `CUstream` and what keeps it alive. With `None` the call is done when it returns."""

Linear: TypeAlias = Callable[[Array, bool], Array]
"""Applies an operator, or if asked its adjoint."""

_T = TypeVar("_T")


class Kind(ABC):
    name: str
    real: tuple[Any, Any]
    """The framework's types of single and of double precision."""
    complex: tuple[Any, Any]
    places_work = False
    """Whether the framework itself decides where a transform runs."""

    @abstractmethod
    def adopt(self, array: object, like: Array | None) -> Array:
        """Converts an array of NumPy, or a list, and puts it where `like` is."""

    def adopt_coordinates(self, array: object, like: Array | None) -> Array:
        """As `adopt`, for numbers that must not be rounded: a high frequency magnifies their error."""
        return self.adopt(array, like)

    @abstractmethod
    def gpu(self, array: Array) -> int | None: ...

    @abstractmethod
    def cast(self, array: Array, dtype: Any) -> Array: ...

    @abstractmethod
    def empty(self, shape: Shape, dtype: Any, like: Array) -> Array: ...

    @abstractmethod
    def capsule(self, array: Array) -> object:
        """A DLPack capsule of the array, or of a contiguous copy if it is not contiguous itself."""

    def stream(self, array: Array) -> Stream:
        return None

    def copy(self, array: Array) -> Array:
        return array.copy(order="C")

    def arange(self, length: int, like: Array) -> Array:
        raise NotImplementedError("only derivatives need it")

    def is_complex(self, array: Array) -> bool:
        return bool(array.dtype.kind == "c")

    def is_double(self, array: Array) -> bool:
        """Integers count as double, since single would round them."""
        dtype = array.dtype
        if dtype.kind not in "biufc":
            raise TypeError(f"an array of {dtype} cannot be transformed: it needs numbers")
        return dtype.kind in "biu" or dtype.itemsize > (8 if dtype.kind == "c" else 4)

    def is_traced(self, array: Array) -> bool:
        """Whether the framework would take derivatives through it, or is mapping or compiling it."""
        return False

    def release_memory(self) -> bool:
        """Gives back GPU memory that the framework keeps idle, and tells whether it could."""
        return False

    def with_room(self, allocate: Callable[[], _T]) -> _T:
        try:
            return allocate()
        except MemoryError:
            if not self.release_memory():
                raise
        return allocate()

    def constant(self, name: str, array: Array, dtype: Any) -> object:
        """A capsule of an array that derivatives cannot pass through."""
        if self.is_traced(array):
            raise TypeError(
                f"{name} must be a constant here, but {self.name} is tracing it: "
                "detach it, or use the functions type1, type2 and type3"
            )
        return self.capsule(self.cast(array, dtype))

    def linear(self, operator: Linear, data: Array, adjoint: bool) -> Array:
        """Applies a plan, to data that is traced."""
        raise TypeError(f"a plan cannot be used while {self.name} is tracing: use the functions type1, type2 and type3")

    def transform(self, transform: Transform, data: Array, points: Array, targets: Array | None) -> Array:
        """Runs on a cached plan. Frameworks that take derivatives wrap this in their rules."""
        geometry = (self.capsule(points), None if targets is None else self.capsule(targets), None)
        output = self.empty(transform.output_shape(data, points, targets), data.dtype, data)
        arguments = (self.stream(data), geometry, transform.adjoint, self.capsule(data), self.capsule(output))
        self.with_room(lambda: _native.transform(transform.settings, *arguments))
        return output
