"""What a pickle of an operator holds. Every later release must open each format."""

from collections.abc import Mapping
from typing import Any

from rustnufft import _native
from rustnufft._held import Held
from rustnufft._kinds import NUMPY, Array, kind_of
from rustnufft._model import ARRAYS, MULTIPLIERS, Model, model_of
from rustnufft._settings import Options, Settings

FORMAT = 4
"""Format 2 added half spectra, stacked type 3 and low-rank terms. Format 3 has JAX's arrays as NumPy's, and sources.
Format 4 added periods, masks and stacked maps, and has a normal operator's point weights apart from its weights."""


def packed(fields: dict[str, Any]) -> dict[str, Any]:
    """The state to pickle."""
    return {"format": FORMAT, **_packed(fields)}


def unpacked(state: dict[str, Any]) -> dict[str, Any]:
    if state["format"] > FORMAT:
        raise ValueError(f"this was saved in format {state['format']}, by a newer rustnufft: upgrade it")
    if state["format"] < 3:
        _require_unrounded(state.get("arguments", state))
    fields: dict[str, Any] = _unpacked(state)
    stored, loaded = state.get("arguments", state), fields.get("arguments", fields)
    for name, field in stored.items():
        # An array of JAX that comes back as NumPy's no longer tells its GPU.
        is_moved = type(field) is dict and field.get("platform") == "gpu" and kind_of(loaded[name]) is NUMPY
        if is_moved and field["id"] < _native.gpu_count():
            loaded.get("options", loaded)["device"] = f"cuda:{field['id']}"
    return fields


def _packed(field: Any) -> Any:
    if type(field) is dict:
        return {name: _packed(inner) for name, inner in field.items()}
    return kind_of(field).stored(field)


def _unpacked(field: Any) -> Any:
    if type(field) is not dict:
        return field
    if "jax" in field:
        from rustnufft._kinds.jax import KIND

        return KIND.restored(field)
    return {name: _unpacked(inner) for name, inner in field.items()}


def _require_unrounded(fields: dict[str, Any]) -> None:
    """The older formats hold JAX's own arrays, which it has rounded by now unless jax_enable_x64 is set."""
    if fields.get("dtype") == "complex128":
        for field in fields.values():
            kind_of(field).require_precision(True)


def fields_of(model: Model, held: Mapping[str, Held], rounds_data: bool) -> dict[str, Any]:
    """A followed array is stored as the caller gave it, so that it stays the one that the caller's module holds."""
    settings = model.settings
    return {
        "form": model.form,
        "shape": settings.band or None,
        "half": settings.half,
        "dtype": "complex128" if settings.double else "complex64",
        "rounds_data": rounds_data,
        "tol": settings.tol,
        "sign": settings.sign,
        "order": "fft" if settings.fft_order else "centered",
        "max_batch": settings.max_batch,
        "lengths": model.lengths,
        "target_lengths": model.target_lengths,
        "point_axes": model.axes[0],
        "target_axes": model.axes[1],
        "options": options_of(settings, model.points),
        **{name: getattr(model, name) if one.source is None else one.source for name, one in held.items()},
    }


def options_of(settings: Settings, points: Array) -> Options:
    # A plan follows points that are on a GPU, so `torch.load(map_location=...)` moves it.
    kind = kind_of(points)
    on_host = not kind.is_abstract(points) and kind.gpu(points) is None
    return Options(
        device=f"cuda:{settings.gpu}" if on_host and settings.gpu is not None else None,
        threads=settings.threads,
        deterministic=settings.deterministic,
        upsampling=settings.upsampling,
        memory_limit=settings.memory_limit,
        periods=settings.periods,
    )


def beside(options: Any, array: Array) -> Any:
    """The stored options, for an array that loading may have moved to a GPU."""
    return options if kind_of(array).gpu(array) is None else options | {"threads": None}


def restored(state: dict[str, Any]) -> tuple[Model, dict[str, Any], bool]:
    """The model, its arrays as if a caller had given them, and whether it rounds data."""
    state = state if state["format"] >= 4 else _upgraded(state)
    given, axes = {name: state[name] for name in ARRAYS if state.get(name) is not None}, state["point_axes"]

    def shaped(name: str) -> Any:
        """Arrays are stored flat, unless they are followed."""
        array, own = given[name], state["target_axes"] if name == "targets" else axes
        if type(array) is tuple or len(own) == 1 or (name.endswith("maps") and name != "point_maps"):
            return array
        before, after = array.shape[: name == "point_maps"], array.shape[array.ndim - (name in ARRAYS[:2]) :]
        return array.reshape(*before, *own, *after)

    geometry = {name: shaped(name) for name in ARRAYS[:2] if name in given}
    like = given["points"][0] if type(given["points"]) is tuple else given["points"]
    options = {name: state.get(name) for name in ("half", "dtype", "order", "max_batch", "lengths", "target_lengths")}
    options |= beside(state["options"], like) | {"mask": shaped("mask") if "mask" in given else None}
    model = model_of(state["form"], geometry, state["shape"], state["tol"], state["sign"], options)[1]
    return (
        model.with_multipliers(**{name: shaped(name) for name in MULTIPLIERS if name in given}),
        given,
        state["rounds_data"],
    )


def _upgraded(state: dict[str, Any]) -> dict[str, Any]:
    """Before format 4, a plan's point weights were its "weights", and a normal operator had only their squares."""
    state = state | {"form": "normal" if state["normal"] else "spreader" if state.get("spreads") else "plan"}
    for name, (form, parts) in state.get("sources", {}).items():
        if form == "squares":
            state["point_weights"], state[name] = (*parts, None)[:2]
        else:
            state[name] = parts[0] if form == "array" else parts
    return state if state["normal"] else state | {"point_weights": state["weights"], "weights": None}
