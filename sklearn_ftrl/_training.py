"""The values that pass between `fit` and a family's training functions."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from sklearn.metrics import check_scoring

from sklearn_ftrl._base.history import History
from sklearn_ftrl._base.hold_out import HoldOut
from sklearn_ftrl._base.metrics import Metrics
from sklearn_ftrl._base.parameters import (
    check_choice,
    check_flag,
    check_integer,
    check_real,
    is_auto,
)
from sklearn_ftrl._base.progress import Progress
from sklearn_ftrl._base.rows import Dataset, Rows
from sklearn_ftrl._base.threads import count_threads
from sklearn_ftrl._base.trainer import Rounds
from sklearn_ftrl._features.columns import Columns
from sklearn_ftrl._features.features import Features
from sklearn_ftrl._features.marks import read_parts
from sklearn_ftrl._features.matrix import ScoredFeatures
from sklearn_ftrl._features.options import EncodingOptions
from sklearn_ftrl._features.reader import MARKS, ColumnOptions
from sklearn_ftrl._features.scaler import Scaler
from sklearn_ftrl._targets.target import Target

# With fewer rows, each fold would have a handful. Such rows are toy examples, to be learned whole.
MIN_TRIAL_ROWS = 40


class Fitted(NamedTuple):
    """All that a fit leaves in an estimator."""

    features: Features
    target: Target
    model: Any
    history: History

    def attributes(self) -> dict[str, Any]:
        return {f"_{name}": value for name, value in self._asdict().items()}


class Plan(NamedTuple):
    """What a fit has decided once it has read its rows.

    Attributes
    ----------
    rows
        All the rows that were given for training, before any are held out or encoded.
    earlier
        The fitted values that a warm start goes on from.
    stops_early
        Whether validation rows decide which round is kept. If none were given, some are held out.
    has_trial
        Whether held-out rows first choose some settings, with which all the rows are then learned.
    split
        Whether "random" rows are held out, or the "last".
    found_groups
        "copies" or "ids", if the rows were given no groups but show some.
    time_column
        The position of the dates by which the "last" rows are the latest, if there are any.
    validation
        The rows that were given for validation, before they are encoded.
    """

    rows: Dataset
    seed: int
    earlier: Fitted | None
    stops_early: bool
    has_trial: bool
    split: str
    found_groups: str = ""
    time_column: int | None = None
    validation: Dataset | None = None

    @property
    def forecasts(self) -> bool:
        """Whether the latest dates are held out. Groups that the user gave stay whole instead."""
        has_groups = (
            getattr(self.rows, "groups", None) is not None and not self.found_groups
        )
        return self.time_column is not None and not has_groups


class Settings:
    """An estimator's checked parameters. A family adds its own, and the choices that differ.

    Those that may be on "auto", such as ``early_stopping``, are then None.
    """

    # As in the names of its estimators.
    family_name: str
    # Whether the model can take no NaN, and whether its sums can skip no row.
    needs_finite, drops_zero_weights = True, False
    # Whether each fold of a trial gets an encoder of its own, and not that of all the rows.
    encodes_folds = False
    # On the monotonic clock.
    deadline = math.inf

    def __init__(self, owner: str, given: Mapping[str, Any], target: Target) -> None:
        self.given, self.target = given, target
        marks = {name: given[name] for name in MARKS}
        self.columns = ColumnOptions(owner, **marks, needs_finite=self.needs_finite)
        self.early_stopping = self.unless_auto(check_flag, "early_stopping")
        self.validation_fraction = self.real("validation_fraction", above=0, below=1)
        self.validation_split = self.choice("validation_split", "auto", "random", "last")
        self.n_iter_no_change = self.integer("n_iter_no_change", at_least=1)
        self.tol = self.real("tol", at_least=0)
        self.warm_start = self.flag("warm_start")
        self.n_jobs, self.verbose = given["n_jobs"], given["verbose"]
        count_threads(self.n_jobs)
        if not isinstance(self.verbose, bool):
            self.integer("verbose", at_least=0)
        self.metrics = Metrics.of(given["scoring"])
        self.class_weight = given.get("class_weight")

    def real(self, name: str, **bounds: float) -> float:
        return check_real(name, self.given[name], **bounds)

    def integer(self, name: str, **bounds: int) -> int:
        return check_integer(name, self.given[name], **bounds)

    def flag(self, name: str) -> bool:
        return check_flag(name, self.given[name])

    def choice(self, name: str, *choices: str) -> str:
        return str(check_choice(name, self.given[name], choices))

    def unless_auto(self, check: Callable[..., Any], name: str, **bounds: float) -> Any:
        """Return a checked parameter, or None if it is on "auto" or the estimator lacks it."""
        value = self.given.get(name, "auto")
        return None if is_auto(value) else check(f"{name}, unless 'auto',", value, **bounds)

    def automatic(self, chosen: dict[str, Any]) -> dict[str, Any]:
        """Return those of the values whose parameters are on "auto"."""
        return {name: chosen[name] for name in chosen if is_auto(self.given.get(name))}

    def can_spare_rows(self, n_rows: int) -> bool:
        """Return whether ``early_stopping="auto"`` holds rows out."""
        return False

    def needs_trial(self, plan: Plan) -> bool:
        """Return whether a fit that was given no validation rows begins with a trial."""
        raise NotImplementedError

    def split(self, rows: Dataset, rule: HoldOut, plan: Plan) -> tuple[Dataset, Dataset]:
        """Return training and validation rows."""
        return rows.split(rule)

    def encoding(self, columns: Columns) -> EncodingOptions:
        """Return how the features of a table are wanted."""
        parts = read_parts(self.columns.date_features, columns.names, columns.count)
        return EncodingOptions(for_trees=not self.needs_finite, parts=parts)

    def fit_scaler(self, rows: Dataset, n_features: int) -> Scaler | None:
        """Return what is done to the columns of a matrix before training."""
        return None


@dataclass(frozen=True)
class Job:
    """Encoded rows to train on, and all that training needs beside its settings.

    Attributes
    ----------
    to_estimator
        Builds a real estimator from fitted values, for `score`.
    """

    features: Features
    target: Target
    rows: Dataset
    held_out: Dataset | None
    plan: Plan
    progress: Progress
    to_estimator: Callable[[Fitted], Any]

    def fitted(self, model: Any, history: History) -> Fitted:
        return Fitted(self.features, self.target, model, history)

    def rounds(self, settings: Settings) -> Rounds:
        earlier = self.plan.earlier
        rule = settings.metrics, settings.n_iter_no_change, settings.tol
        before = (earlier.model.n_iter, earlier.history) if earlier else ()
        n_held_out = self.held_out.n_rows if self.held_out else 0
        return Rounds(*rule, self.plan.stops_early, n_held_out, *before)

    def score(self, metric: Any, model: Any, rows: Rows) -> float:
        """Apply a scikit-learn scorer to a model and encoded rows."""
        fitted = self.features.columns
        columns = Columns(fitted.owner, rows.X.shape[1], has_offset=fitted.has_offset)
        features = ScoredFeatures(columns, rows=rows)
        estimator = self.to_estimator(Fitted(features, self.target, model, History()))
        extra = {} if rows.weights is None else {"sample_weight": rows.weights}
        scorer = check_scoring(estimator, metric)
        return float(scorer(estimator, rows.X, self.target.decode(rows.y), **extra))


# A trial ends with the function that trains on all the rows as it has chosen, or with the
# fitted values if a callback has stopped it.
Trial = Callable[[Job], Fitted] | Fitted
# Gives the jobs of a trial's folds; there are none if the rows cannot be split.
Folds = Callable[[], list[Job]]


class Family(NamedTuple):
    """A family's settings and training functions.

    ``run_trial`` gets the folds and the job of all the rows, each made when it is asked for.
    """

    settings: Callable[[str, Mapping[str, Any], Target], Settings]
    train: Callable[[Any, Job], Fitted]
    run_trial: Callable[[Any, Folds, Callable[[], Job]], Trial]
