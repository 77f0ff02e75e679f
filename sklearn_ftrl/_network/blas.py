"""Holding BLAS to one thread while passes run, since they have threads of their own."""

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController


class SerialBlas:
    """Shares the process's one limit among threads.

    threadpoolctl lets only the thread that set a limit lift it. So that thread lifts it when
    its own work is done, after waiting for the passes that other threads have begun.
    """

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._setter: int | None = None
        self._n_passes, self._is_lifting = 0, False

    def __call__(self, *, is_pass: bool = True) -> AbstractContextManager[None]:
        """Hold the limit for one pass or, to save setting it each time, around many passes."""
        is_held_here = self._setter == threading.get_ident()
        return nullcontext() if is_held_here else self._hold(is_pass)

    @contextmanager
    def _hold(self, is_pass: bool) -> Iterator[None]:
        limit = ExitStack()
        with self._changed:
            self._changed.wait_for(lambda: not self._is_lifting)
            if is_setter := self._setter is None:
                limit.enter_context(_blas_libraries().limit(limits=1))
                self._setter = threading.get_ident()
            self._n_passes += is_pass
        try:
            yield
        finally:
            with self._changed, limit:
                self._n_passes -= is_pass
                self._changed.notify_all()
                if is_setter:
                    self._wait_for_other_passes()

    def _wait_for_other_passes(self) -> None:
        try:
            self._is_lifting = True
            self._changed.wait_for(lambda: not self._n_passes)
        finally:
            self._setter, self._is_lifting = None, False
            self._changed.notify_all()


@cache
def _blas_libraries() -> Any:
    return ThreadpoolController().select(user_api="blas")


serial_blas = SerialBlas()
