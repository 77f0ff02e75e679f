"""FTRL on rows in several parts: one after another, or side by side with merges.

Side by side, each shard learns a piece of its rows from the same model, and then their cells
are merged as `_ftrl_merging` describes.
"""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cached_property, reduce
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

import numpy as np
import scipy.sparse as sp

from sklearn_ftrl.data.batch_sources import Group
from sklearn_ftrl.data.columns import compact
from sklearn_ftrl.optim._ftrl_merging import cast_vote, hasten, merge_votes
from sklearn_ftrl.optim._ftrl_start import Glimpse
from sklearn_ftrl.optim._ftrl_state import State
from sklearn_ftrl.optim._ftrl_training import Options, PassLoss, evaluate, learn_pass
from sklearn_ftrl.optim._ftrl_visits import InOrder, Schedule, Visits

# A pass has the fewest merges that meet all three limits; visits are those of one shard.
MIN_MERGES, MIN_MERGES_PER_SHARD, MAX_VISITS_PER_MERGE = 32, 8, 1 << 15

# A pass's number, its number of pieces, and whether its rows are new to the model.
Plan = tuple[int, int, bool]
# The cells that a piece updates, the intercept's last, and how often.
Uses = tuple[np.ndarray, np.ndarray]

# Tables of cells by thread and shape. The parts that take turns on a thread share one, as it
# is as large as the model, and it is freed with the last of them.
_SCRATCH_CELLS: WeakValueDictionary[tuple[int, ...], np.ndarray] = WeakValueDictionary()


class Update(NamedTuple):
    """What a shard made of a piece of its rows.

    Attributes
    ----------
    places, vote
        Where in the shared state the piece has cells, and its say in their merger.
    sums : (n_settings + 2,)
        Weighted sums of each setting's losses, of 1, and of the starting prediction's losses.
    fresh_sums
        The same for the rows that count towards the progressive loss.
    """

    places: np.ndarray
    vote: np.ndarray
    sums: np.ndarray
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


class Part:
    """Some rows and their schedule. No method leaves anything behind but caches."""

    def __init__(
        self, schedule: Schedule, weights: np.ndarray | None, n_threads: int
    ) -> None:
        self.schedule, self._weights, self._n_threads = schedule, weights, n_threads
        self._pieces: dict[Plan, list[Visits]] = {}
        self._uses: dict[tuple[Plan, int], Uses] = {}
        self._scratch: np.ndarray | None = None

    def count_visits(self) -> tuple[int, bool]:
        """Return the length of a pass, and whether it visits any row twice."""
        return self.schedule.count_visits(), self.schedule.repeats_rows

    def glimpse(self, loss: str, class_factors: np.ndarray | None) -> Glimpse:
        return Glimpse.of(self.schedule, class_factors).condensed(loss)

    def sum_losses(self, state: State, class_factors: np.ndarray | None) -> np.ndarray:
        """Return each setting's weighted sum of losses, then the sum of the weights."""
        rows = InOrder(self.schedule.X, self.schedule.y, self._weights)
        weights = np.ones(len(rows.y)) if rows.weights is None else rows.weights
        total = (
            weights if class_factors is None else weights * class_factors[rows.y]
        ).sum()
        whole = state if state.can_learn_in_place else state.copy()
        means = (
            evaluate(whole, rows, class_factors) if total else np.zeros(state.n_settings)
        )
        return total * np.append(means, 1)

    def _visits(self, plan: Plan, index: int) -> Visits | None:
        """Return one piece of a pass, or None if the rows have run out."""
        if plan not in self._pieces:
            size = -(-self.schedule.count_visits() // plan[1])
            self._pieces = {plan: list(self.schedule.blocks(plan[0], size, plan[2]))}
        return self._pieces[plan][index] if index < len(self._pieces[plan]) else None

    def count_uses(self, plan: Plan, index: int) -> Uses:
        if (plan, index) not in self._uses:
            self._uses = {
                (plan, index): _count_uses(self.schedule.X, self._visits(plan, index))
            }
        return self._uses[plan, index]

    def _learn_piece(
        self, start: State, all_uses: np.ndarray, options: Options, plan: Plan, index: int
    ) -> Update | None:
        """Learn from a compact state of the cells that the shards use ``all_uses`` times."""
        visits = self._visits(plan, index)
        if visits is None:
            return None
        assert start.columns is not None
        used, uses = self.count_uses(plan, index)
        places = np.searchsorted(np.append(start.columns, start.n_features), used)
        shares = uses / all_uses[places]
        state = self._blank_like(start)
        state.cells[used] = before = hasten(start, start.cells[places], shares)
        piece: Any = _Piece(self.schedule.X, self.schedule.reader, visits)
        options = options._replace(n_threads=self._n_threads)
        loss = learn_pass(state, piece, options, is_fresh=plan[2])
        return Update(
            places,
            cast_vote(start, before, state.cells[used], shares),
            _to_sums(loss),
            np.append(state.fresh_tally, state.fresh_start_loss),
            len(visits.rows),
        )

    def learn_and_look_ahead(
        self, start: State, all_uses: np.ndarray, options: Options, plan: Plan, index: int
    ) -> tuple[Update | None, Uses]:
        """Learn a piece and count the uses of the next, which saves a question."""
        update = self._learn_piece(start, all_uses, options, plan, index)
        return update, self.count_uses(plan, index + 1)

    def _blank_like(self, start: State) -> State:
        """Return a whole state with empty tallies, whose cells are left over from before."""
        shape = (start.n_features + 1, *start.cells.shape[1:])
        key = (threading.get_ident(), *shape)
        self._scratch = _SCRATCH_CELLS.get(key)
        if self._scratch is None:
            self._scratch = _SCRATCH_CELLS[key] = np.zeros(shape)
        return replace(
            start, cells=self._scratch, columns=None,
            fresh_tally=np.zeros_like(start.fresh_tally), fresh_start_loss=0.0,
        )  # fmt: skip


class Parts(ABC):
    """All the rows, with what the estimators need of a schedule."""

    @abstractmethod
    def ask(self, method: str, *args: Any) -> Iterable[Any]:
        """Call a method of every `Part`."""

    @abstractmethod
    def _learn(
        self, state: State, options: Options, is_fresh: bool
    ) -> Iterator[np.ndarray]:
        """Make a pass in place, yielding sums in the form of `Update.sums`."""

    def make_pass(self, state: State, options: Options) -> PassLoss:
        """Learn from every row; they are new only to an untrained model."""
        sums = reduce(np.add, self._learn(state, options, state.n_visits == 0))
        state.n_passes += 1
        return PassLoss.from_sums(sums[:-1], sums[-1])

    def mean_losses(self, state: State, class_factors: np.ndarray | None) -> np.ndarray:
        """Return each setting's weighted mean loss, without learning."""
        sums = reduce(np.add, self.ask("sum_losses", state, class_factors))
        return PassLoss.from_sums(sums, 0.0).by_setting

    @cached_property
    def _visit_counts(self) -> list[tuple[int, bool]]:
        return list(self.ask("count_visits"))

    def count_visits(self) -> int:
        """Return the length of a pass."""
        return sum(count for count, _ in self._visit_counts)

    @property
    def repeats_rows(self) -> bool:
        return any(repeats for _, repeats in self._visit_counts)


class OneByOne(Parts):
    """Parts that are read anew for every pass, and update one model in turn."""

    def __init__(self, read: Callable[[], Iterable[Part]]) -> None:
        self._read = read

    def ask(self, method: str, *args: Any) -> Iterable[Any]:
        return (getattr(part, method)(*args) for part in self._read())

    def _learn(
        self, state: State, options: Options, is_fresh: bool
    ) -> Iterator[np.ndarray]:
        for part in self._read():
            yield _to_sums(learn_pass(state, part.schedule, options, is_fresh=is_fresh))


class SideBySide(Parts):
    """Parts that learn at the same time. Only the cells in use travel."""

    def __init__(self, group: Group) -> None:
        self._group = group

    def ask(self, method: str, *args: Any) -> Iterable[Any]:
        return self._group.ask(method, *args)

    def mean_losses(self, state: State, class_factors: np.ndarray | None) -> np.ndarray:
        return super().mean_losses(state.compact(), class_factors)

    def _learn(
        self, state: State, options: Options, is_fresh: bool
    ) -> Iterator[np.ndarray]:
        lengths = [count for count, _ in self._visit_counts]
        n_pieces = max(
            MIN_MERGES,
            MIN_MERGES_PER_SHARD * len(lengths),
            -(-max(lengths) // MAX_VISITS_PER_MERGE),
        )
        plan = state.n_passes, min(n_pieces, max(lengths)), is_fresh
        uses = list(self.ask("count_uses", plan, 0))
        for index in range(plan[1]):
            if not any(len(cells) for cells, _ in uses):
                break
            updates, uses = self._learn_and_merge(state, uses, options, plan, index)
            for update in updates:
                state.fresh_tally += update.fresh_sums[:-1]
                state.fresh_start_loss += float(update.fresh_sums[-1])
                state.n_visits += update.n_visits
                yield update.sums

    def _learn_and_merge(
        self, state: State, uses: list[Uses], options: Options, plan: Plan, index: int
    ) -> tuple[list[Update], list[Uses]]:
        """Return the shards' updates from one piece, and their uses in the next."""
        cells, counts = map(np.concatenate, zip(*uses, strict=True))
        used, places = compact(cells, state.n_features + 1)
        start = replace(state, cells=state.cells[used], columns=used[:-1])
        all_uses = np.bincount(places, counts)
        answers = list(
            self.ask("learn_and_look_ahead", start, all_uses, options, plan, index)
        )
        updates = [update for update, _ in answers if update is not None]
        votes = np.zeros((len(used), 3, state.cells.shape[2]))
        for update in updates:
            votes[update.places] += update.vote
        state.cells[used] = merge_votes(start, votes)
        return updates, [next_uses for _, next_uses in answers]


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


def _to_sums(loss: PassLoss) -> np.ndarray:
    means = np.array([*loss.by_setting, 1.0, loss.at_start])
    return loss.weight * means if loss.weight else np.zeros_like(means)
