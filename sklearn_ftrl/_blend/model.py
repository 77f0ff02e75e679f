"""A fitted blend, and how one reading of X serves all its members."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sklearn_ftrl._base.persistence import require
from sklearn_ftrl._features.features import Features
from sklearn_ftrl._features.table import TableFeatures
from sklearn_ftrl._features.vocabulary import CodedTable
from sklearn_ftrl._linear.model import LinearModel
from sklearn_ftrl._network.model import NetworkModel
from sklearn_ftrl._targets.reals import Reals
from sklearn_ftrl._targets.target import Target
from sklearn_ftrl._trees.intervals import Intervals
from sklearn_ftrl._trees.model import TreeModel

# Rows are encoded in pieces of about so many values.
PIECE_VALUES = 2**22


@dataclass(frozen=True, eq=False)
class BlendFeatures(TableFeatures):
    """Reads X as the trees do, and leaves it to each member to encode it."""

    def scores(self, model: Any, X: Any, n_jobs: int | None) -> np.ndarray:
        table = self.read(X).warn()
        CodedTable(table, self.encoder.vocabularies).warn_of_unseen_levels()
        return np.asarray(model.scores(table, n_jobs))


@dataclass(frozen=True, eq=False)
class Member:
    """A model that was tried. Without ``weight`` it has neither features nor a model.

    ``seconds`` is the time of its trial and its refit.
    """

    name: str
    weight: float
    held_out_loss: float | None
    seconds: float
    features: TableFeatures | None = None
    model: TreeModel | NetworkModel | LinearModel | None = None


@dataclass(frozen=True, eq=False)
class BlendModel:
    """The weighted sum of its members' raw scores. The other fields are as in `TreeModel`."""

    members: tuple[Member, ...]
    n_features: int
    seed: int
    intervals: Intervals | None = None
    why_no_intervals: str = ""

    @property
    def kept(self) -> list[tuple[float, Any, Any]]:
        """The weight, the features and the model of each member that has weight."""
        return [(one.weight, one.features, one.model) for one in self.members if one.weight]

    @property
    def n_iter(self) -> int:
        return len(self.members)

    @property
    def n_scores(self) -> int:
        return int(self.kept[0][2].n_scores)

    def scores(self, table: Any, n_jobs: int | None) -> np.ndarray:
        width = max(features.width for _, features, _ in self.kept)
        size = max(1024, PIECE_VALUES // width) if table.sparse is None else table.n_rows
        pieces = (table[start : start + size] for start in range(0, table.n_rows, size))
        return np.concatenate([
            sum(w * model.scores(own.encode(piece), n_jobs) for w, own, model in self.kept)
            for piece in pieces
        ])  # fmt: skip

    def importances(self) -> None:
        """The members' measures cannot be compared."""

    def check(self, features: Features, target: Target) -> None:
        """Refuse a stored model whose parts do not agree."""
        weights = np.array([member.weight for member in self.members])
        require(
            (weights >= 0).all() and np.isclose(weights.sum(), 1),
            "its weights are not shares",
        )
        require(isinstance(features, BlendFeatures), "it has another model's features")
        for _, own, model in self.kept:
            own.check()
            is_alike = own.columns.count == features.columns.count
            require(
                is_alike and model.n_features == own.width, "a member has other columns"
            )
            require(model.n_scores == target.n_scores, "a member has other outputs")
            model.check(own, target)
        if self.intervals is not None:
            n_outputs = len(target.central_outputs) if isinstance(target, Reals) else 0
            self.intervals.check(features.encoder, features.columns.count, n_outputs)
