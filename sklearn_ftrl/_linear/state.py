"""All that an FTRL model holds, as plain arrays."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sklearn_ftrl._base.memory import require_memory

LOSSES = ("logistic", "softmax", "squared_error", "poisson")
# The kernels multiply by the inverse, which must be finite.
MIN_LEARNING_RATE = 1e-300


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

    def select(self, setting: int) -> "Rule":
        """Return the rule of one setting."""
        one = slice(setting, setting + 1)
        return replace(
            self, learning_rate=self.learning_rate[one], l1=self.l1[one], l2=self.l2[one]
        )


@dataclass(eq=False)
class State:
    """A linear model in training, for every setting of its rule.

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

    def __post_init__(self) -> None:
        n_cells = self.n_features if self.columns is None else len(self.columns)
        shapes = [
            (self.cells, (n_cells + 1, 2, self.n_outputs * self.n_settings)),
            (self.start_scores, (self.n_outputs,)),
            (self.fresh_tally, (self.n_settings + 1,)),
        ]
        is_valid = (
            self.loss in LOSSES
            and self.n_features > 0
            and (self.n_outputs > 1 if self.loss == "softmax" else self.n_outputs == 1)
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
        cells = _aligned_zeros(shape, 16 * n_features * len(start_scores) * n_copies)
        tally = np.zeros(n_settings + 1)
        return cls(loss, rule, n_features, cells, start_scores, tally)

    @property
    def n_outputs(self) -> int:
        return len(self.start_scores)

    @property
    def n_settings(self) -> int:
        return len(self.rule.learning_rate)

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
        )

    def change_rule(self, rule: Rule) -> None:
        """Go on under another rule with as many settings."""
        self.__dict__.pop("terms", None)
        self.rule = rule

    @contextmanager
    def undone_on_error(self, learned: np.ndarray, to_learn: np.ndarray) -> Iterator[None]:
        """Spare a `copy`, given all the columns learned so far and those that will be."""
        places = np.unique(np.append(learned, np.int32(-1)))
        fields = vars(self) | {"fresh_tally": self.fresh_tally.copy()}
        cells = self.cells[places]
        try:
            yield
        except BaseException:
            self.cells[to_learn] = 0
            self.__dict__, self.cells[places] = fields, cells
            raise

    def restart(self, start: "State", columns: np.ndarray) -> None:
        """Become like an untrained state of any width; only ``columns`` have been learned."""
        self.cells[columns] = self.cells[-1] = 0
        self.__dict__ = vars(replace(start, n_features=self.n_features, cells=self.cells))

    def copy(self) -> "State":
        """Return an independent state that has a cell for every feature."""
        shape = self.n_features + 1, *self.cells.shape[1:]
        cells = _aligned_zeros(shape, self.cells.nbytes)
        places = slice(-1) if self.columns is None else self.columns
        cells[places], cells[-1] = self.cells[:-1], self.cells[-1]
        return replace(self, cells=cells, columns=None, fresh_tally=self.fresh_tally.copy())

    def widen(self, places: np.ndarray, n_features: int) -> "State":
        """Return an independent state of more features, given the new place of each old one."""
        columns = places if self.columns is None else places[self.columns]
        return replace(self, n_features=n_features, columns=columns).copy()

    def select(self, setting: int) -> "State":
        """Return an independent state of one setting."""
        return replace(
            self,
            rule=self.rule.select(setting),
            cells=self.cells[:, :, setting :: self.n_settings].copy(),
            fresh_tally=self.fresh_tally[[setting, -1]],
        )

    def compact(self, is_kept: np.ndarray | None = None) -> "State":
        """Return a state of the cells under a mask, by default of those ever updated."""
        mask = self.cells[:-1].any(axis=(1, 2)) if is_kept is None else is_kept
        places = np.flatnonzero(mask)
        return replace(
            self,
            cells=self.cells[np.append(places, -1)],
            columns=places if self.columns is None else self.columns[places],
            fresh_tally=self.fresh_tally.copy(),
        )

    def cells_of(self, columns: np.ndarray | None, setting: int) -> np.ndarray:
        """Return one setting's cells for the given columns, or for all."""
        cells = self.cells[:-1, :, setting :: self.n_settings]
        if self.columns is None:
            return cells if columns is None else cells[columns]
        if columns is None:
            found = np.zeros((self.n_features, 2, self.n_outputs))
            found[self.columns] = cells
            return found
        found = np.zeros((len(columns), 2, self.n_outputs))
        places = np.searchsorted(self.columns, columns)
        is_held = places < len(self.columns)
        is_held[is_held] = self.columns[places[is_held]] == columns[is_held]
        found[is_held] = cells[places[is_held]]
        return found


def _rises_within(columns: np.ndarray, n_features: int) -> bool:
    if columns.ndim != 1 or columns.dtype.kind != "i":
        return False
    bounded = np.concatenate([[-1], columns, [n_features]])
    return bool((bounded[1:] > bounded[:-1]).all())


def _aligned_zeros(shape: tuple[int, ...], n_other_bytes: int) -> np.ndarray:
    """Allocate cells from the start of a cache line, so that each lies on as few as it can."""
    size = shape[0] * shape[1] * shape[2]
    require_memory(
        8 * size + n_other_bytes,
        f"An FTRL table for {shape[0] - 1:,} columns",
        "Hash them into fewer, or train fewer classes or candidates at once.",
    )
    memory = np.zeros(size + 8)
    start = -memory.ctypes.data % 64 // memory.itemsize
    return memory[start : start + size].reshape(shape)
