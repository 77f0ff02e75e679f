"""The time until an event, which some rows leave before."""

import math
import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from sklearn_ftrl._base.hold_out import TooFewRowsError
from sklearn_ftrl._base.names import open_frame
from sklearn_ftrl._base.rows import Dataset, Rows
from sklearn_ftrl._kernels.trees import survival
from sklearn_ftrl._targets.checks import check_targets
from sklearn_ftrl._targets.links import LOG, Link
from sklearn_ftrl._targets.target import Residuals, Target

FORM = "a structured array or a frame of two columns, (event, time)"
# Words for a row that has had no event. Some sources still code such a column with 1 for the
# event, so neither reading of it is safe.
NO_EVENT = re.compile(
    r"censor|\b(r?cens|cnsr|alive|living|surviv(ed|es|ors?|ing)|active|retained|stayed|ongoing"
    r"|renewed|unobserved|(event|disease|relapse|progression) free$|still"
    r"|(not?|non) ?(event|observed|seen|dead|died|death|fail|churn)[a-z]*)\b"
)


@dataclass(frozen=True, eq=False)
class Timeline:
    """The rows ``order[starts[k]:starts[k + 1]]`` end at ``times[k]``, in that order."""

    order: np.ndarray
    starts: np.ndarray
    times: np.ndarray
    events: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, y: np.ndarray, weights: np.ndarray | None) -> "Timeline":
        order = np.argsort(y[:, 1], kind="stable")
        times, firsts = np.unique(y[order, 1], return_index=True)
        weights = np.ones(len(y)) if weights is None else weights[order]
        return cls(order, np.append(firsts, len(y)), times, y[order, 0], weights)

    def concordance(self, risks: np.ndarray) -> float:
        """Return Harrell's share of the comparable pairs that the risks put in order, or NaN."""
        ranks = np.unique(risks, return_inverse=True)[1]
        concordant, comparable = survival.count_concordant(self, ranks)
        return concordant / comparable if comparable else math.nan


@dataclass(frozen=True, eq=False)
class Events(Target):
    """Whether a row's event was seen, and when it happened or the row left. The score is a risk."""

    @property
    def link(self) -> Link:
        return LOG

    @property
    def is_stratified(self) -> bool:
        return True

    def read(self, y: Any, n_rows: int) -> np.ndarray:
        return _check_events_and_times(y, n_rows)

    def decode(self, y: np.ndarray) -> np.ndarray:
        """Return the pairs in scikit-survival's form."""
        pairs = np.empty(len(y), [("event", bool), ("time", np.float64)])
        pairs["event"], pairs["time"] = y.T
        return pairs

    def check_rows(self, rows: Rows, *, is_training: bool) -> None:
        if not rows.y[:, 0].any():
            raise ValueError(
                "y holds no event at all: every row is censored. The event must be 1 or True "
                "where it was seen."
            )

    def check_split(self, train: Dataset) -> None:
        if not any(train.collect(lambda rows: rows.y[:, 0].any())):
            raise TooFewRowsError(
                "Only the held-out rows have events. Use validation_split='random'."
            )

    def name_output(self, output: int, *, is_raw: bool) -> str:
        return "logarithm of the " * is_raw + "relative risk"

    def fit_residuals(self, train: Dataset, *, has_offset: bool) -> Residuals:
        return _excess_events


def _excess_events(rows: Rows) -> tuple[np.ndarray, np.ndarray | None]:
    """Levels are told apart by their events, less those that times and offsets would lead to."""
    risks = np.zeros(len(rows.y)) if rows.offset is None else rows.offset[:, 0]
    gradients = survival.cox(Timeline.of(rows.y, None), risks)[1][0]
    return -gradients[:, None], rows.weights


def _check_events_and_times(y: Any, n_rows: int) -> np.ndarray:
    """Return (n_rows, 2) floats: 1 if the event was seen and 0 if not, and the time."""
    names, columns = _open_columns(y)
    if len(columns) != 2:
        raise ValueError(f"y must be {FORM}, but has {len(columns)}.")
    pair = [check_targets(column, n_rows, several_outputs=False) for column in columns]
    # The order may be either, so the event is known by its values, its dtype or its name.
    signs = [
        (np.isin(values, (0, 1)).all(), column.dtype == bool, name.lower() == "event")
        for values, column, name in zip(pair, columns, names, strict=True)
    ]
    flag = int(signs[1] > signs[0])
    events, times = pair[flag], pair[1 - flag]
    if not np.isin(events, (0, 1)).all():
        raise ValueError(
            f"y must be {FORM}, but neither column holds only 0 and 1, or False and True. "
            "Recode the event, with 0 for a censored row."
        )
    if _names_no_event(names[flag]):
        raise ValueError(
            f"y's flag must be true where the event was seen, but its name, {names[flag]!r}, "
            "suggests the opposite. Name it 'event', and first invert it if it is true for the "
            "censored rows."
        )
    if times.min() < 0:
        raise ValueError(
            f"y holds the negative time {times.min():g}. Count from each row's start, and mark "
            "censoring by the event alone."
        )
    return np.column_stack([events, times])


def _names_no_event(name: str) -> bool:
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)
    text = " ".join(words).lower()
    # "Not censored" is the event itself.
    return bool(NO_EVENT.search(re.sub(r"\b(un|not|non) ?censored", "", text)))


def _open_columns(y: Any) -> tuple[list[str], list[np.ndarray]]:
    if y is None:
        raise ValueError(
            "This estimator requires y to be passed, but the target y is None."
        )
    if (frame := open_frame(y)) is not None:
        names = frame.columns
        columns = [column.to_numpy() for column in frame.iter_columns()]
    elif (y := np.asanyarray(y)).dtype.names:
        names, columns = y.dtype.names, [y[name] for name in y.dtype.names]
    else:
        columns = list(y.T) if y.ndim == 2 else [y]
        names = [""] * len(columns)
    return [str(name) for name in names], columns
