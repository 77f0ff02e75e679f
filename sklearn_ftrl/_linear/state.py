"""All that an FTRL model holds, as plain arrays."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from sklearn_ftrl._base.memory import require_memory
from sklearn_ftrl._kernels.linear.ftrl_rows import mark_first_sightings
from sklearn_ftrl._targets.links import IDENTITY, LOG, LOGIT, SOFTMAX

# In the order of the kernel's codes.
LINK_OF_LOSS = {
    "logistic": LOGIT, "softmax": SOFTMAX, "squared_error": IDENTITY, "poisson": LOG,
    "multilabel": LOGIT,
}  # fmt: skip
LOSSES = tuple(LINK_OF_LOSS)
# The kernels multiply by the inverse, which must be finite.
MIN_LEARNING_RATE = 1e-300
# With several lanes, a larger table gives cells only to the features that have been seen.
MAX_FULL_TABLE_BYTES = 2**23
# A longer list of columns loses its repeats in pieces of this size, which bounds the memory.
CLAIM_ENTRIES = 2**20


class Terms(NamedTuple):
    """The update's constants, as the kernels read them."""

    # (3, n_lanes): for each lane 1/α, l1, and the part of the curvature D that never changes.
    table: np.ndarray
    exponent: float
    initial_accumulator: float
    shrinkage: float


@dataclass(frozen=True)
class Rule:
    """The update's parameters, for one or more settings that are trained side by side.

    The three tuples hold one value per setting; ``l2`` is the λ of ½·λ·w². ``power``,
    ``initial_accumulator`` and ``shrinkage`` are the estimators' ``learning_rate_power``,
    ``initial_accumulator_value`` and ``l2_shrinkage``.
    """

    learning_rate: tuple[float, ...]
    l1: tuple[float, ...]
    l2: tuple[float, ...]
    power: float
    initial_accumulator: float
    shrinkage: float
    beta: float
    fit_intercept: bool

    def __post_init__(self) -> None:
        if not len(self.learning_rate) == len(self.l1) == len(self.l2) > 0:
            raise ValueError("An FTRL rule needs one rate, l1 and l2 for each setting.")

    def terms(self, n_outputs: int, *, penalised: bool = True) -> Terms:
        """Return the constants of lanes ``output * n_settings + setting``."""
        table = np.array([self.learning_rate, self.l1, self.l2], dtype=np.float64)
        table[0] = 1 / table[0]
        table[1:] *= penalised
        table[2] += self.beta * table[0]
        lanes, shrinkage = np.tile(table, n_outputs), self.shrinkage * penalised
        return Terms(lanes, -self.power, self.initial_accumulator, shrinkage)

    def with_rates(self, rates: list[float]) -> "Rule":
        """Return a rule that tries several rates in place of its one setting's."""
        l1, l2 = self.l1 * len(rates), self.l2 * len(rates)
        return replace(self, learning_rate=tuple(rates), l1=l1, l2=l2)

    def select(self, setting: int) -> "Rule":
        """Return the rule of one setting."""
        one = slice(setting, setting + 1)
        return replace(
            self, learning_rate=self.learning_rate[one], l1=self.l1[one], l2=self.l2[one]
        )


@dataclass(eq=False)
class State:
    """A linear model in training, for every setting of its rule.

    A *full* state has a cell for every feature, in order. An *indexed* one adds cells as features
    come, and finds them through ``places``. A *compact* one lists its ``columns``; it cannot learn.

    Attributes
    ----------
    cells : (n_cells + 1, 2, n_outputs * n_settings)
        z and n of each feature, then of the intercept. n leaves out its initial value.
    columns : (n_cells,) or None
        In a compact state, the rising numbers of the features that have a cell.
    start_scores : (n_outputs,)
        A fixed part of the intercept: the prediction before any learning.
    fresh_tally : (n_settings + 1,)
        Over the rows that were scored before being learned: each setting's weighted sum
        of losses, then the sum of the weights.
    fresh_start_loss
        The same sum of losses for `start_scores` alone.
    auto_rate
        What ``learning_rate="auto"`` stands for.
    n_passes, n_visits
        Counters that, with `seed`, decide the next shuffle and the next negative sample.
    has_diverged
        Whether the warning has been given, which happens once.
    is_frozen
        Whether cells of zero weight have been dropped, so that learning cannot go on.
    recent_tally : (n_settings + 2,)
        With several settings: `fresh_tally` for the recent rows, then the number of all rows.
    places : int32 (n_features,) or None
        Each feature's cell, among the first ``n_used``. Those that have none share cell 0.
    is_packed
        Whether it is compact only for storage, and not because the user asked.
    """

    loss: str
    rule: Rule
    n_features: int
    cells: np.ndarray
    start_scores: np.ndarray
    fresh_tally: np.ndarray
    columns: np.ndarray | None = None
    fresh_start_loss: float = 0.0
    auto_rate: float = 1.0
    seed: int = 0
    n_passes: int = 0
    n_visits: int = 0
    has_diverged: bool = False
    is_frozen: bool = False
    recent_tally: np.ndarray | None = None
    places: np.ndarray | None = None
    n_used: int = 0
    is_packed: bool = False

    def __post_init__(self) -> None:
        if self.recent_tally is None:
            self.recent_tally = np.zeros(self.n_settings + 2)
        n_cells = self.n_features if self.columns is None else len(self.columns)
        n_cells = n_cells if self.places is None else len(self.cells) - 1
        shapes = [
            (self.cells, (n_cells + 1, 2, self.n_outputs * self.n_settings)),
            (self.start_scores, (self.n_outputs,)),
            (self.fresh_tally, (self.n_settings + 1,)),
            (self.recent_tally, (self.n_settings + 2,)),
        ]
        is_valid = (
            self.loss in LOSSES
            and self.n_features > 0
            and self.n_outputs > 0
            and (self.n_outputs > 1) == (self.loss in ("softmax", "multilabel"))
            and all(a.shape == shape and a.dtype == np.float64 for a, shape in shapes)
            and (self.columns is None or _rises_within(self.columns, self.n_features))
        )
        if not is_valid:
            raise ValueError("The arrays of this FTRL state do not fit together.")

    @classmethod
    def start(
        cls,
        loss: str,
        rule: Rule,
        n_features: int,
        start_scores: np.ndarray,
        n_copies: int = 0,
    ) -> "State":
        """Return an untrained state, if there is room for it and ``n_copies`` of one setting."""
        n_settings = len(rule.learning_rate)
        shape = n_features + 1, 2, len(start_scores) * n_settings
        tally = np.zeros(n_settings + 1)
        if _needs_index(n_features, shape[2]):
            cells, columns = np.zeros((1, *shape[1:])), np.empty(0, np.intp)
            return cls(loss, rule, n_features, cells, start_scores, tally, columns).copy()
        cells = _aligned_zeros(shape, 16 * n_features * len(start_scores) * n_copies)
        return cls(loss, rule, n_features, cells, start_scores, tally)

    @property
    def n_outputs(self) -> int:
        return len(self.start_scores)

    @property
    def n_settings(self) -> int:
        return len(self.rule.learning_rate)

    @property
    def is_full(self) -> bool:
        return self.columns is None and self.places is None

    @property
    def is_sparsified(self) -> bool:
        return self.columns is not None and not self.is_packed

    @property
    def needs_index(self) -> bool:
        """Whether it learns as an indexed state."""
        return _needs_index(self.n_features, self.cells.shape[2])

    @property
    def loss_code(self) -> int:
        return LOSSES.index(self.loss)

    @cached_property
    def terms(self) -> tuple[Terms, Terms]:
        """The constants of the features, and of the intercept, which is not penalised."""
        n_outputs = self.n_outputs
        return self.rule.terms(n_outputs), self.rule.terms(n_outputs, penalised=False)

    @cached_property
    def lane_start_scores(self) -> np.ndarray:
        return self.start_scores.repeat(self.n_settings)

    @property
    def can_learn_in_place(self) -> bool:
        """Whether the arrays are whole and writable, which loaded ones may not be."""
        return (
            self.columns is None
            and self.cells.flags.carray
            and self.fresh_tally.flags.writeable
            and self.tallies[1].flags.writeable
        )

    @property
    def tallies(self) -> tuple[np.ndarray, np.ndarray]:
        assert self.recent_tally is not None
        return self.fresh_tally, self.recent_tally

    def _copied_tallies(self) -> dict[str, Any]:
        fresh, recent = self.tallies
        return {"fresh_tally": fresh.copy(), "recent_tally": recent.copy()}

    def locate(self, columns: np.ndarray) -> np.ndarray:
        """Return where a full or an indexed state has the cells of some columns."""
        return columns if self.places is None else self.places[columns]

    def claim(self, columns: np.ndarray) -> None:
        """Give these columns, which may repeat, cells to learn in."""
        if self.places is None:
            return
        is_long = len(columns) > CLAIM_ENTRIES
        distinct = _drop_repeats(columns, self.n_features) if is_long else columns
        new = distinct[self.places.take(distinct) == 0]
        if len(new):
            self._append_cells(new if is_long else np.unique(new))

    def _append_cells(self, columns: np.ndarray) -> None:
        assert self.places is not None
        first, stop = self.n_used, self.n_used + len(columns)
        if stop >= len(self.cells):
            size = min(max(stop, first * 3 // 2), self.n_features + 1)
            cells = _aligned_zeros(
                (size + 1, *self.cells.shape[1:]), self.cells.nbytes, size - 1
            )
            cells[:first], cells[-1] = self.cells[:first], self.cells[-1]
            self.cells = cells
        # In this order, Ctrl-C can at worst waste some cells.
        self.n_used = stop
        self.places[columns] = np.arange(first, stop)

    @contextmanager
    def undone_on_error(self, learned: np.ndarray, to_learn: np.ndarray) -> Iterator[None]:
        """Restore the state after an error, without the cost of a `copy`.

        ``learned`` lists all the columns learned so far, and ``to_learn`` those that will be.
        """
        self.claim(to_learn)
        places = np.unique(np.append(self.locate(learned), np.int32(-1)))
        fields, cells = vars(self) | self._copied_tallies(), self.cells[places]
        try:
            yield
        except BaseException:
            self.cells[self.locate(to_learn)] = 0
            self.__dict__, self.cells[places] = fields, cells
            raise

    def restart(self, start: "State", columns: np.ndarray) -> None:
        """Become like an untrained state of any width; only ``columns`` have been learned."""
        self.cells[self.locate(columns)] = self.cells[-1] = 0
        table: dict[str, Any] = {
            "cells": self.cells,
            "places": self.places,
            "n_used": self.n_used,
        }
        # In one assignment, so that Ctrl-C cannot leave a mixture of both states.
        self.__dict__ = vars(replace(start, n_features=self.n_features, **table))

    def forget(self, columns: np.ndarray) -> None:
        """Undo what a state that can learn has learned of some columns."""
        if len(columns):
            self.cells[self.locate(columns)] = 0

    def copy(self) -> "State":
        """Return an independent state that can learn."""
        fresh = {"columns": None, "is_packed": False, **self._copied_tallies()}
        if not self.needs_index:
            shape = self.n_features + 1, *self.cells.shape[1:]
            cells = _aligned_zeros(shape, self.cells.nbytes)
            rows = slice(-1) if self.columns is None else self.columns
            cells[rows], cells[-1] = self.cells[:-1], self.cells[-1]
            return replace(self, cells=cells, **fresh)
        held = self if self.columns is not None else self.compact()
        n_used = len(held.cells)
        cells = _aligned_zeros(
            (n_used + 1, *held.cells.shape[1:]), 4 * self.n_features, self.n_features
        )
        cells[1:], places = held.cells, np.zeros(self.n_features, np.int32)
        places[held.columns] = np.arange(1, n_used)
        return replace(self, cells=cells, places=places, n_used=n_used, **fresh)

    def rearranged(self, places: np.ndarray, n_features: int) -> "State":
        """Return an independent state of another width, given each used feature's new place.

        A feature whose place is -1 is dropped.
        """
        held = self.compact()
        assert held.columns is not None
        order = np.argsort(columns := places[held.columns])
        order = order[columns[order] >= 0]
        cells = held.cells[np.append(order, -1)]
        return replace(
            held, n_features=n_features, cells=cells, columns=columns[order]
        ).copy()

    def select(self, setting: int) -> "State":
        """Return an independent state of one setting."""
        if self.places is not None:
            return self.compact().select(setting).copy()
        return replace(
            self,
            rule=self.rule.select(setting),
            cells=self.cells[:, :, setting :: self.n_settings].copy(),
            fresh_tally=self.fresh_tally[[setting, -1]],
            recent_tally=None,
        )

    def compact(self, is_kept: np.ndarray | None = None) -> "State":
        """Return a state of the cells under a mask, by default of those ever updated."""
        mask = _has_learned(self.cells[:-1]) if is_kept is None else is_kept
        if self.places is None:
            rows = np.flatnonzero(mask)
            columns = rows if self.columns is None else self.columns[rows]
        else:
            columns = np.flatnonzero(mask[self.places])
            rows = self.places[columns]
        return replace(
            self, cells=self.cells[np.append(rows, -1)], columns=columns, places=None, n_used=0,
            is_packed=False, **self._copied_tallies(),
        )  # fmt: skip

    def packed(self) -> "State":
        """Return the smallest form that loses nothing: itself, or an independent state."""
        if self.columns is not None:
            return self
        held = self.compact()
        assert held.columns is not None
        n_bytes = held.cells.nbytes + 4 * len(held.columns)
        if self.places is None and n_bytes >= self.cells.nbytes:
            return self
        return replace(held, columns=held.columns.astype(np.int32), is_packed=True)

    def cells_of(self, columns: np.ndarray, setting: int) -> np.ndarray:
        """Return one setting's cells for the given columns."""
        cells = self.cells[:-1, :, setting :: self.n_settings]
        if self.columns is None:
            return cells[self.locate(columns)]
        found = np.zeros((len(columns), 2, self.n_outputs))
        # Another dtype would have all the held columns converted.
        places = np.searchsorted(self.columns, columns.astype(self.columns.dtype))
        is_held = places < len(self.columns)
        is_held[is_held] = self.columns[places[is_held]] == columns[is_held]
        found[is_held] = cells[places[is_held]]
        return found


def _drop_repeats(columns: np.ndarray, n_features: int) -> np.ndarray:
    """Keep the order of first sightings, which puts the frequent columns side by side."""
    is_seen = np.zeros(n_features, np.uint8)
    pieces = np.array_split(np.ascontiguousarray(columns), len(columns) // CLAIM_ENTRIES)
    return np.concatenate([piece[mark_first_sightings(piece, is_seen)] for piece in pieces])


def _needs_index(n_features: int, n_lanes: int) -> bool:
    return n_lanes > 1 and 16 * n_lanes * n_features > MAX_FULL_TABLE_BYTES


def _has_learned(cells: np.ndarray) -> np.ndarray:
    if cells.shape[2] == 1:  # Several times as fast as `any` over so short an axis.
        return np.logical_or(cells[:, 0, 0], cells[:, 1, 0])
    return np.asarray(cells.any(axis=(1, 2)))


def _rises_within(columns: np.ndarray, n_features: int) -> bool:
    if columns.ndim != 1 or columns.dtype not in (np.int32, np.int64):
        return False
    bounded = np.concatenate([[-1], columns, [n_features]])
    return bool((bounded[1:] > bounded[:-1]).all())


def _aligned_zeros(
    shape: tuple[int, ...], n_other_bytes: int, n_columns: int = 0
) -> np.ndarray:
    """Allocate cells from the start of a cache line, so that each lies on as few as it can."""
    size = shape[0] * shape[1] * shape[2]
    require_memory(
        8 * size + n_other_bytes,
        f"An FTRL table for {n_columns or shape[0] - 1:,} columns",
        "Hash them into fewer, or train fewer classes or candidates at once.",
    )
    memory = np.zeros(size + 8)
    start = -memory.ctypes.data % 64 // memory.itemsize
    return memory[start : start + size].reshape(shape)
