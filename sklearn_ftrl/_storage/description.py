"""From a model to JSON values and arrays, and back.

Null, booleans, numbers, strings and lists stand for themselves. Anything else is an object
whose ``type`` says what it is.
"""

import math
import re
import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

from sklearn_ftrl._base.persistence import VERSION_KEY, build, fields_of, require
from sklearn_ftrl._storage.container import aligned
from sklearn_ftrl._storage.registry import MODELS, OBSOLETE_FIELDS, PARTS

_NAMES = {cls: name for name, cls in (MODELS | PARTS).items()}
_COLLECTIONS: dict[str, Any] = {"tuple": tuple, "set": set, "frozenset": frozenset}
# Little-endian, and free of pointers.
_PLAIN_DTYPE = re.compile(
    r"\|[biu]1|<[iuf][248]|(<U|\|S)[1-9]\d{0,7}|<[mM]8(\[[1-9]?\d{0,8}[A-Za-z]{1,2}\])?"
)
_MAX_DIMENSIONS = 32
_GENERATOR_WORDS = 624

# A meta-estimator sets this for the length of its fit; pickles take it to its workers.
_PARENT_FIT = "_parent_callback_ctx"
_NOT_DATA = {
    "_skl_callbacks": "callbacks, which are code. Remove them with set_callbacks()",
    "_metadata_request": "metadata requests (from set_fit_request or the like). Do without",
}


def check_savable(model: Any) -> None:
    """Refuse an object that is not one of this package's models."""
    if type(model) not in MODELS.values():
        raise TypeError(
            f"save takes a model of sklearn_ftrl's own, not a {type(model).__name__}. For "
            "pipelines, subclasses and other objects, use pickle."
        )


def describe(model: Any) -> tuple[Any, list[np.ndarray]]:
    """Return a model's description, and the arrays to which it points, which are not copies."""
    writer = _Writer()
    description = writer.write(model, type(model).__name__)
    # Run the checks of `load` now, so that an unloadable model never replaces a good file.
    _from_state(type(model), model._stored_state())
    return description, writer.arrays


def restore(description: Any, data: np.ndarray, version: int) -> Any:
    """Return the model of a description, whose arrays become views of ``data``."""
    model = _Reader(data, version).read(description)
    require(type(model) in MODELS.values(), "it holds no model")
    return model


def _from_state(cls: type, state: dict[str, Any]) -> Any:
    model: Any = object.__new__(cls)
    model.__setstate__(state)
    return model


class _Writer:
    """Describes values; ``place`` names the value for an error message."""

    def __init__(self) -> None:
        self.arrays: list[np.ndarray] = []
        self._offset = 0

    def write(self, value: Any, place: str) -> Any:
        if isinstance(value, np.generic) and value.dtype.kind in "biufU":
            value = value.item()
        if value is None or isinstance(value, int | str):
            return value
        if isinstance(value, float):
            return value if math.isfinite(value) else {"type": "float", "value": str(value)}
        if type(value) in _NAMES:
            return self._write_registered(value, place)
        if isinstance(value, list | range):
            return [self.write(item, place) for item in value]
        for name, collection in _COLLECTIONS.items():
            if isinstance(value, collection):
                return {"type": name, "items": self.write(list(value), place)}
        if isinstance(value, Mapping):
            pairs = [list(pair) for pair in value.items()]
            return {"type": "dict", "items": self.write(pairs, place)}
        is_generator = isinstance(value, np.random.RandomState)
        if is_generator and value.get_state(legacy=False)["bit_generator"] == "MT19937":
            items = self.write([*value.get_state()], place)
            return {"type": "random_state", "items": items}
        # A frame's `columns`, or a series, given as a parameter.
        if hasattr(value, "__array__") and not np.isscalar(value):
            return self._write_array(np.asarray(value), place)
        raise _unsavable(value, place)

    def _write_registered(self, value: Any, place: str) -> Any:
        state = fields_of(value) if type(value) in PARTS.values() else _state_of(value)
        written = {name: self.write(v, f"{place}.{name}") for name, v in state.items()}
        return {"type": _NAMES[type(value)], "fields": written}

    def _write_array(self, array: np.ndarray, place: str) -> Any:
        shape = list(array.shape)
        if array.dtype.kind in "OT":
            items = self.write(array.ravel().tolist(), place)
            return {"type": "object_array", "shape": shape, "items": items}
        dtype = array.dtype.newbyteorder("<")
        if not _PLAIN_DTYPE.fullmatch(dtype.str):
            raise TypeError(f"Cannot save {place}, an array of {array.dtype}. Use pickle.")
        self.arrays.append(np.ascontiguousarray(array, dtype))
        offset, self._offset = self._offset, self._offset + aligned(array.nbytes)
        return {"type": "array", "dtype": dtype.str, "shape": shape, "offset": offset}


def _state_of(model: Any) -> dict[str, Any]:
    state = model._stored_state()
    for name, problem in _NOT_DATA.items():
        if name in state:
            raise TypeError(
                f"Cannot save this {type(model).__name__}: it has {problem}, or use pickle."
            )
    return {name: v for name, v in state.items() if name not in (VERSION_KEY, _PARENT_FIT)}


def _unsavable(value: Any, place: str) -> TypeError:
    if callable(value):
        return TypeError(
            f"Cannot save {place}: it is a callable, and a model file holds no code. Use "
            "pickle, or first replace it with a built-in choice through set_params."
        )
    return TypeError(
        f"Cannot save {place}: a model file cannot hold a {type(value).__name__}. Use pickle."
    )


class _Reader:
    """Rebuilds values. Arrays are views of the file, so a false size cannot claim memory."""

    def __init__(self, data: np.ndarray, version: int) -> None:
        self._data, self._version = data, version
        self._n_read = 0

    def read(self, node: Any) -> Any:
        if isinstance(node, list):
            return [self.read(item) for item in node]
        if not isinstance(node, dict):
            return node
        kind = node["type"]
        if kind in MODELS or kind in PARTS:
            return self._read_registered(kind, node["fields"])
        if kind == "array":
            return self._read_array(node["dtype"], _shape_of(node), node["offset"])
        if kind == "float":
            return float(node["value"])
        require(
            kind in (*_COLLECTIONS, "dict", "object_array", "random_state"),
            f"it names the unknown type {kind!r}",
        )
        require(isinstance(node["items"], list), f"a {kind} has no list of items")
        items = self.read(node["items"])
        if kind == "object_array":
            return np.fromiter(items, object, len(items)).reshape(_shape_of(node))
        if kind == "random_state":
            return _to_random_state(*items)
        return _COLLECTIONS.get(kind, dict)(items)

    def _read_registered(self, kind: str, fields: dict[str, Any]) -> Any:
        state = {name: self.read(node) for name, node in fields.items()}
        if kind in PARTS:
            for name in OBSOLETE_FIELDS.get(kind, ()):
                state.pop(name, None)
            return build(PARTS[kind], state)
        for name in state:
            is_code = callable(getattr(MODELS[kind], name, None)) or name.startswith("__")
            require(not is_code, f"it redefines {kind}.{name}")
        model = _from_state(MODELS[kind], {**state, VERSION_KEY: self._version})
        if hasattr(model, "get_params"):
            model.get_params(deep=False)  # Fails if one that has no default is absent.
        return model

    def _read_array(self, code: str, shape: list[int], offset: int) -> np.ndarray:
        require(_PLAIN_DTYPE.fullmatch(code), f"an array has the dtype {code!r}")
        dtype = np.dtype(code)
        stop = offset + math.prod(shape) * dtype.itemsize
        require(stop <= len(self._data), f"an array of shape {shape} exceeds the file")
        # If arrays overlapped, training could overwrite an index that has been checked.
        require(self._n_read <= offset == aligned(offset), "an array is out of place")
        self._n_read, raw = stop, self._data[offset:stop]
        if dtype.kind in "bU":
            unit, largest = ("u1", 1) if dtype.kind == "b" else ("<u4", sys.maxunicode)
            require(raw.view(unit).max(initial=0) <= largest, f"an array is not of {code}")
        return raw.view(dtype).reshape(shape).astype(dtype.newbyteorder("="), copy=False)


def _shape_of(node: dict[str, Any]) -> list[int]:
    shape = node["shape"]
    require(
        isinstance(shape, list)
        and len(shape) <= _MAX_DIMENSIONS
        and all(type(size) is int and size >= 0 for size in shape),
        "an array has no valid shape",
    )
    return shape


def _to_random_state(name: Any, key: Any, position: Any, *gaussian: Any) -> Any:
    # NumPy would read beyond the key, or never get past a key of zeros.
    require(
        0 <= position <= _GENERATOR_WORDS and key.dtype == np.uint32 and key[1:].any(),
        "random_state is not valid",
    )
    generator = np.random.RandomState(0)
    generator.set_state((name, key, position, *gaussian))
    return generator
