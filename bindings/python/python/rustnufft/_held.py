"""The one rule for a caller's arrays.

An operator takes an array's numbers when it is given them. It copies a small array. Of a large one it keeps a
reference and a digest, and so finds any change if it needs the numbers again. It follows a parameter of PyTorch.
"""

from collections.abc import Callable, Iterable
from typing import Any

from rustnufft import _native
from rustnufft._eager import eager
from rustnufft._kinds import Array, gather, is_axes, kind_of


class Held:
    """One array of an operator, from what the caller has `given`: an array or a tuple of them. `array` is its checked form."""

    def __init__(self, name: str, given: Any, array: Array, threads: int | None = None) -> None:
        parts, kind = given if is_axes(given) else (given,), kind_of(array)
        self.followed = [part for part in parts if kind_of(part).stamp(part) is not None]
        self.is_variable = any(kind_of(part).is_variable(part) for part in self.followed or [array])
        self.array, self._name, self._threads = array if self.followed else kind.kept(array), name, threads
        self._digest = kind.digest(array, threads) if kind.is_borrowed(array) else None
        self.source: Any = given if self.followed else None
        """What a copy of the operator is given, so that it follows the same parameters."""
        if self.followed and is_axes(given):
            pairs = zip(parts, gather(*parts, move=True)[1], strict=True)
            self.source = tuple(kind.kept(one) if kind_of(part).stamp(part) is None else part for part, one in pairs)

    def get(self) -> Array:
        """The numbers that count now, in an array that nobody else changes during a call."""
        if self._digest is not None:
            self._reclaim()
        if self.source is None:
            return self.array
        array = self.source
        if type(array) is tuple:
            kind, parts = gather(*array, move=True)
            array = kind.xp.stack(parts, -1 if len(parts) == self.array.shape[-1] else 0)
        return kind_of(array).cast(array, self.array.dtype).reshape(self.array.shape)

    @eager
    def _reclaim(self) -> None:
        kind = kind_of(self.array)
        if kind.digest(copy := kind.copy(self.array), self._threads) != self._digest:
            raise RuntimeError(
                f"this needs the {self._name} that the operator was given, but that array has been changed in place: "
                "set it again, or give the operator a copy"
            )
        self.array, self._digest = copy, None


class Watch:
    """Tells whether the frozen parameters, whose numbers a native operator holds, have changed or thawed."""

    def __init__(self, held: Iterable[Held], threads: int | None) -> None:
        self.parts = [part for one in held if not one.is_variable for part in one.followed]
        if self.parts:
            self._digester = _native.Digester(threads)
            self._stamps, self._digest = self._stamped(), self._digested(None)[0]

    @eager
    def unless_changed(self, work: Callable[[], Any] = lambda: True) -> Any:
        """The result of `work`, or `None` if they have.

        A stamp misses a write through `.data`, so their digest is taken too. A GPU takes it beside the work, and so
        never idles while the host waits for it. A capture forbids that wait, and goes by the stamps.
        """
        if not self.parts:
            return work()
        if self._stamped() != self._stamps:
            return None
        digest, result = self._digested(work)
        return result if digest in (None, self._digest) else None

    def _stamped(self) -> list[object]:
        return [kind_of(part).stamp(part) for part in self.parts]

    def _digested(self, work: Callable[[], Any] | None) -> tuple[int | None, Any]:
        kind = kind_of(self.parts[0])
        stream = next(filter(None, map(kind.stream, self.parts)), None)
        return self._digester.digest(stream, [kind.digestible(part) for part in self.parts], work)
