"""Changing a model all at once, as seen by failures and by other threads.

A fit computes new values beside the model, and commits them at the end. Whatever
changes the model itself holds its lock. A prediction takes no lock: if an update overlapped
it, it is made again under the lock.
"""

import os
import threading
import weakref
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

Model = TypeVar("Model")
Method = TypeVar("Method", bound=Callable[..., Any])

# Locks by the id of a model. They cannot be its attributes, which are stored and compared.
_locks: dict[int, Any] = {}
# Versions by the id of a model: a new object after each update, and None during one.
_versions: dict[int, object] = {}

if hasattr(os, "register_at_fork"):
    # The threads that hold the locks do not exist in a forked child.
    os.register_at_fork(after_in_child=_locks.clear)


def shallow_copy(model: Model) -> Model:
    """Return an object of the same class that shares all the attributes' values."""
    copy = object.__new__(type(model))
    copy.__dict__.update(model.__dict__)
    return copy


def lock_of(model: Any) -> Any:
    """Return the re-entrant lock under which no other thread changes a model."""
    key = id(model)
    if key not in _locks:
        _locks.setdefault(key, threading.RLock())
        weakref.finalize(model, _forget, key).atexit = False
    return _locks[key]


def _forget(key: int) -> None:
    _locks.pop(key, None)
    _versions.pop(key, None)


def as_update(method: Method) -> Method:
    """Lock a model while a method changes it, and make overlapping predictions start again."""

    @wraps(method)
    def update(self: Any, *args: Any, **kwargs: Any) -> Any:
        key = id(self)
        with lock_of(self):
            is_nested = _versions.get(key, 0) is None
            try:
                _versions[key] = None
                return method(self, *args, **kwargs)
            finally:
                _versions[key] = None if is_nested else object()

    return cast(Method, update)


def between_updates(method: Method) -> Method:
    """Make a method that only reads a model see it between two whole updates."""

    @wraps(method)
    def read(self: Any, *args: Any, **kwargs: Any) -> Any:
        version = _versions.get(id(self), 0)
        try:
            result = method(self, *args, **kwargs)
            if version is not None and _versions.get(id(self), 0) is version:
                return result
        except Exception:
            if version is not None and _versions.get(id(self), 0) is version:
                raise
        with lock_of(self):
            return method(self, *args, **kwargs)

    return cast(Method, read)
