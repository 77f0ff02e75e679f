"""One part of the rows, and the order in which FTRL visits them."""

import threading
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

import numpy as np
import scipy.sparse as sp

from sklearn_ftrl._base.rows import Rows
from sklearn_ftrl._batches.shards import Site
from sklearn_ftrl._features.read.columns import compact
from sklearn_ftrl._linear.merging import lengthen_steps, shard_contribution
from sklearn_ftrl._linear.start import FirstRowsSummary
from sklearn_ftrl._linear.state import State
from sklearn_ftrl._linear.updates import Options, PassLoss, evaluate, learn_pass
from sklearn_ftrl._linear.visits import InOrder, Schedule, Shuffled, Visits


class PassPlan(NamedTuple):
    """A pass whose rows are learned in pieces, with a merge after each."""

    number: int
    n_pieces: int
    is_fresh: bool  # Whether its rows are new to the model.


# The cells that a piece updates, the intercept's last, and how often.
Uses = tuple[np.ndarray, np.ndarray]

# Tables of cells by thread and shape. Each is as large as the model, so the shards that take
# turns on a thread share one, which is freed with the last of them.
_SCRATCH_CELLS: WeakValueDictionary[tuple[int, ...], np.ndarray] = WeakValueDictionary()


class Update(NamedTuple):
    """What a shard learned from a piece of its rows."""

    places: np.ndarray  # Where in the shared state the piece has cells.
    contribution: np.ndarray  # What it adds there in the merge.
    loss: PassLoss
    # (n_settings + 2,): over the rows that count towards the progressive loss, the weighted
    # sums of each setting's losses, of 1, and of the starting prediction's losses.
    fresh_sums: np.ndarray
    n_visits: int


class _Piece(NamedTuple):
    """Some visits of a schedule, as a schedule."""

    X: Any
    reader: Any
    visits: Visits

    def blocks(self, pass_number: int, block_rows: int, is_fresh: bool) -> Iterator[Visits]:
        for start in range(0, len(self.visits.rows), block_rows):
            yield Visits(*(array[start : start + block_rows] for array in self.visits))


class LinearShard:
    """Rows and their schedule, which is shuffled if there is a seed. Only its caches change."""

    def __init__(self, rows: Rows, site: Site, seed: int | None) -> None:
        self._in_order, self._n_threads = InOrder(rows), site.n_threads
        self.schedule: Schedule = self._in_order if seed is None else Shuffled(rows, seed)
        self._pieces: dict[PassPlan, list[Visits]] = {}
        self._uses: dict[tuple[PassPlan, int], Uses] = {}
        self._scratch: np.ndarray | None = None

    def count_visits(self) -> tuple[int, int]:
        """Return the length of a pass, and the number of rows that it visits."""
        return self.schedule.count_visits(), self.schedule.count_rows()

    def summarise(
        self, class_factors: np.ndarray | None, loss: str | None
    ) -> FirstRowsSummary:
        """Return what the start is chosen from; given a loss, in a form small enough to send."""
        summary = FirstRowsSummary.of(self.schedule, class_factors)
        return summary if loss is None else summary.condensed(loss)

    def evaluate(self, state: State, class_factors: np.ndarray | None) -> PassLoss:
        whole = state if state.can_learn_in_place else state.copy()
        return evaluate(whole, self._in_order, class_factors)

    def learn(self, state: State, options: Options, is_fresh: bool) -> PassLoss:
        """Update a state in this process with all the rows."""
        return learn_pass(state, self.schedule, options, is_fresh=is_fresh)

    def _visits(self, plan: PassPlan, index: int) -> Visits | None:
        """Return one piece of a pass, or None if the rows have run out."""
        if plan not in self._pieces:
            size = -(-self.schedule.count_visits() // plan.n_pieces)
            self._pieces = {
                plan: list(self.schedule.blocks(plan.number, size, plan.is_fresh))
            }
        return self._pieces[plan][index] if index < len(self._pieces[plan]) else None

    def count_uses(self, plan: PassPlan, index: int) -> Uses:
        if (plan, index) not in self._uses:
            uses = _count_uses(self.schedule.X, self._visits(plan, index))
            self._uses = {(plan, index): uses}
        return self._uses[plan, index]

    def learn_piece(
        self,
        start: State,
        all_uses: np.ndarray,
        options: Options,
        plan: PassPlan,
        index: int,
    ) -> tuple[Update | None, Uses]:
        """Learn from a compact state of the cells that the shards use ``all_uses`` times.

        The next piece's uses come back too, which saves a call to each shard.
        """
        visits = self._visits(plan, index)
        if visits is None:
            return None, self.count_uses(plan, index + 1)
        assert start.columns is not None
        used, uses = self.count_uses(plan, index)
        places = np.searchsorted(np.append(start.columns, start.n_features), used)
        shares = uses / all_uses[places]
        before = lengthen_steps(start, start.cells[places], shares)
        state = self._state_of(start, used[:-1], before)
        piece: Any = _Piece(self.schedule.X, self.schedule.reader, visits)
        options = options._replace(n_threads=self._n_threads)
        loss = learn_pass(state, piece, options, is_fresh=plan.is_fresh, has_cells=True)
        after = state.cells[np.append(state.locate(used[:-1]), -1)]
        contribution = shard_contribution(start, before, after, shares)
        fresh_sums = np.append(state.fresh_tally, state.fresh_start_loss)
        update = Update(places, contribution, loss, fresh_sums, len(visits.rows))
        return update, self.count_uses(plan, index + 1)

    def _state_of(self, start: State, columns: np.ndarray, cells: np.ndarray) -> State:
        """Return a state with these cells and zero loss sums. Other cells may hold anything."""
        state = replace(
            start, cells=cells, columns=columns, fresh_tally=np.zeros_like(start.fresh_tally),
            fresh_start_loss=0.0, recent_tally=None,
        )  # fmt: skip
        if state.needs_index:
            return state.copy()
        shape = (start.n_features + 1, *start.cells.shape[1:])
        key = (threading.get_ident(), *shape)
        self._scratch = _SCRATCH_CELLS.get(key)
        if self._scratch is None:
            self._scratch = _SCRATCH_CELLS[key] = np.zeros(shape)
        self._scratch[np.append(columns, -1)] = cells
        return replace(state, cells=self._scratch, columns=None)


def _count_uses(X: Any, visits: Visits | None) -> Uses:
    if visits is None:
        return np.empty(0, np.intp), np.empty(0, np.intp)
    rows = X[visits.rows]
    if sp.issparse(X):
        columns, places = compact(rows.indices[rows.data != 0].astype(np.int64), X.shape[1])
        counts = np.bincount(places, minlength=len(columns))
    else:
        counts = np.count_nonzero(rows, axis=0)
        columns, counts = np.flatnonzero(counts), counts[counts > 0]
    return np.append(columns, X.shape[1]), np.append(counts, len(visits.rows))
