"""The versioned state that model files and pickles share, and its checks on the way in."""

import inspect
import types
import typing
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import fields, is_dataclass
from functools import cache
from typing import Any, TypeVar

import numpy as np

from sklearn_ftrl._base.commit import lock_of, shallow_copy

Self = TypeVar("Self", bound="Persistent")

FORMAT_VERSION = 3
VERSION_KEY = "_format_version"
MAX_SEED = 2**32 - 1
# For each earlier version, what turns a class and its state into the next version's state.
# `_storage`, which knows the families, fills it.
MIGRATIONS: dict[int, Callable[[type, dict[str, Any]], dict[str, Any]]] = {}

# Never stored: scikit-learn sets these during a fit, so a callback's snapshots have them.
_RUNNING_FIT = ("_callback_fit_ctx", "_skl_callbacks_to_teardown")
# What ordinary code raises when a stored value is of the wrong kind.
_DAMAGE_ERRORS = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError)
_SCALARS: dict[Any, tuple[type, ...]] = {
    bool: (bool, np.bool_),
    int: (int, np.integer),
    float: (float, int, np.floating, np.integer),
}


class StoredModelError(ValueError):
    """A model file or a pickle is damaged, foreign or too new."""


class Persistent:
    """Gives an object's state a format version, and checks a state before adopting it."""

    def __getstate__(self) -> dict[str, Any]:
        with lock_of(self):
            return self._stored_state()

    def _stored_state(self) -> dict[str, Any]:
        state = {k: v for k, v in self.__dict__.items() if k not in _RUNNING_FIT}
        return {**state, VERSION_KEY: FORMAT_VERSION}

    def __setstate__(self, state: dict[str, Any]) -> None:
        with reporting_damage(f"The stored {type(self).__name__}"):
            state = dict(state)
            for version in range(check_version(state.pop(VERSION_KEY)), FORMAT_VERSION):
                state = MIGRATIONS[version](type(self), state)
            if hasattr(self, "get_params"):
                state = {**_default_parameters(type(self)), **state}
            self.__dict__.update({name: _rebuild(value) for name, value in state.items()})
            self._check_state()

    def __copy__(self: Self) -> Self:
        # This skips `__setstate__`: a callback's snapshots are frequent, and may be unfinished.
        with lock_of(self):
            return shallow_copy(self)

    def _check_state(self) -> None:
        """Raise unless the attributes agree with each other."""


def check_version(version: Any) -> int:
    """Refuse a format that this release cannot read."""
    require(type(version) is int and version >= 1, f"its format version is {version!r}")
    if version > FORMAT_VERSION:
        raise StoredModelError(
            f"The model was stored by a newer sklearn_ftrl, in format {version}; this one "
            f"reads up to format {FORMAT_VERSION}. Upgrade sklearn_ftrl."
        )
    return version


def require(is_valid: Any, fault: str) -> None:
    """Raise, naming the fault of a stored model, unless a condition holds."""
    if not is_valid:
        raise ValueError(fault)


def stored_attribute(owner: Any, name: str, annotation: Any) -> Any:
    """Return an attribute, which must be of the given type."""
    value = vars(owner)[name]
    require(conforms(value, annotation), f"{name} is not of the expected type")
    return value


@contextmanager
def reporting_damage(subject: str) -> Iterator[None]:
    """Turn whatever goes wrong with a stored state into a `StoredModelError`."""
    try:
        yield
    except StoredModelError:
        raise
    except (*_DAMAGE_ERRORS, RecursionError) as error:
        fault = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
        raise StoredModelError(
            f"{subject} is damaged: {fault.rstrip('.')}. Restore it from a copy, or fit "
            "the model again."
        ) from error


def build(cls: Any, values: dict[str, Any]) -> Any:
    """Make a dataclass, after comparing its fields with their annotations."""
    annotations = _annotations(cls)
    for name, value in values.items():
        require(
            name in annotations and conforms(value, annotations[name]),
            f"{cls.__name__}.{name} is not of the expected type",
        )
    return cls(**values)


def fields_of(part: Any) -> dict[str, Any]:
    """Return a dataclass's fields, without anything that it has cached."""
    return {field.name: getattr(part, field.name) for field in fields(part) if field.init}


def conforms(value: Any, annotation: Any) -> bool:
    """Return whether a value is of a plain type, or a union, tuple or list of them."""
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin in (types.UnionType, typing.Union):
        return any(conforms(value, option) for option in arguments)
    if origin is list or (origin is tuple and arguments[-1] is ...):
        if not isinstance(value, origin):
            return False
        # Checking one item of each type keeps long lists of levels cheap.
        if typing.get_origin(arguments[0]) not in (list, tuple):
            value = dict(zip(map(type, value), value, strict=True)).values()
        return all(conforms(item, arguments[0]) for item in value)
    if annotation is int and isinstance(value, bool):
        return False
    accepted = _SCALARS.get(annotation, origin or annotation)
    return annotation is Any or isinstance(value, accepted)


def _rebuild(value: Any) -> Any:
    """Pass our dataclasses through their constructors' checks, which pickle skips."""
    if type(value) in (list, tuple) and any(map(_is_part, set(map(type, value)))):
        return type(value)(map(_rebuild, value))
    if type(value) is dict:
        return {key: _rebuild(item) for key, item in value.items()}
    if isinstance(value, np.ndarray) and not value.flags.aligned:
        return value.copy()  # Kernels need alignment, which out-of-band buffers may lack.
    if not _is_part(type(value)):
        return value
    return build(type(value), {name: _rebuild(v) for name, v in fields_of(value).items()})


def _is_part(cls: type) -> bool:
    return is_dataclass(cls) and cls.__module__.startswith("sklearn_ftrl.")


@cache
def _annotations(cls: type) -> dict[str, Any]:
    return typing.get_type_hints(cls)


def _default_parameters(cls: type) -> dict[str, Any]:
    """Return the defaults, for parameters that were added after a model was stored."""
    parameters = inspect.signature(cls).parameters.values()
    return {p.name: p.default for p in parameters if p.default is not p.empty}
