"""Grades of relevance, which compare the rows of each query."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sklearn_ftrl._base.hold_out import first_occurrences
from sklearn_ftrl._base.rows import Dataset, Rows
from sklearn_ftrl._targets.checks import check_targets
from sklearn_ftrl._targets.target import Residuals, Target

# A grade this far below a query's best would have no gain at all.
MAX_GRADE = 1000


@dataclass(frozen=True, eq=False)
class Grades(Target):
    """Whole numbers from 0. A row's query is its group."""

    def read(self, y: Any, n_rows: int) -> np.ndarray:
        grades = check_targets(y, n_rows, several_outputs=False)
        is_wrong = (grades < 0) | (grades > MAX_GRADE) | (grades % 1 != 0)
        if is_wrong.any():
            raise ValueError(
                f"Grades must be whole numbers from 0 to {MAX_GRADE}, but y holds "
                f"{grades[is_wrong][0]:g}. Bin a negative, fractional or large relevance into a "
                "few grades."
            )
        return grades

    def check_rows(self, rows: Rows, *, is_training: bool) -> None:
        queries = require_queries(rows.groups, "groups" if is_training else "groups_val")
        if is_training and (rows.y == rows.y[first_occurrences(queries)]).all():
            raise ValueError(
                f"No query has rows of two grades among n_samples={rows.n_rows}, so there is no "
                "order to learn. groups must give each row's query, not the queries' sizes or the "
                "rows' ids."
            )

    def fit_residuals(self, train: Dataset, *, has_offset: bool) -> Residuals:
        return _excess_grades


def require_queries(groups: Any, name: str) -> Any:
    if groups is None:
        raise ValueError(
            f"GBDTRanker needs {name}: each row's query id. A search or a pipeline passes it on "
            "after sklearn.set_config(enable_metadata_routing=True)."
        )
    return groups


def _excess_grades(rows: Rows) -> tuple[np.ndarray, np.ndarray | None]:
    """Scores have no unit in grades, so an offset explains what a line through it does."""
    grades = rows.y[:, None]
    if rows.offset is not None and np.ptp(rows.offset):
        centred = rows.offset - rows.offset.mean()
        grades = grades - centred * ((centred * grades).sum() / (centred * centred).sum())
    return grades, rows.weights
