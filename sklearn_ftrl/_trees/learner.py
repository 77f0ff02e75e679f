"""How the trees fit: the number of rounds, and the booster for the rows."""

from functools import partial
from typing import Any, TypeVar

import numpy as np

from sklearn_ftrl._base.learner import Plan
from sklearn_ftrl._base.memory import require_memory
from sklearn_ftrl._base.names import fitted_names
from sklearn_ftrl._base.parameters import check_integer, is_auto
from sklearn_ftrl._base.progress import Progress
from sklearn_ftrl._base.rows import Dataset, Rows
from sklearn_ftrl._base.threads import count_threads
from sklearn_ftrl._batches.batches import Batches, to_shards
from sklearn_ftrl._batches.cache import Cache
from sklearn_ftrl._batches.learner import BatchLearner
from sklearn_ftrl._batches.stream import Stream
from sklearn_ftrl._tables.plan import TREE_STYLE, Style
from sklearn_ftrl._trees import defaults
from sklearn_ftrl._trees.boosting.booster import Booster
from sklearn_ftrl._trees.boosting.rules import TreeRules
from sklearn_ftrl._trees.boosting.training_set import TrainingSet
from sklearn_ftrl._trees.boosting.tree_shard import TreeShard
from sklearn_ftrl._trees.boosting.windows import Windows
from sklearn_ftrl._trees.constraints import Constraints
from sklearn_ftrl._trees.forest.forest import Forest
from sklearn_ftrl._trees.losses.base import Loss
from sklearn_ftrl._trees.parameters import make_rules, warn_of_light_rows
from sklearn_ftrl._trees.trainer import TreeTrainer

Self = TypeVar("Self", bound="TreeLearner")

# With fewer, nearly every step is serial, and waking threads for the rest only costs.
MIN_VALUES_FOR_THREADS = 100_000
# At the peak of a fit: for a column, even an empty one, and for each score of each row.
BYTES_PER_COLUMN, BYTES_PER_SCORE = 60, 16


class TreeLearner(BatchLearner):
    """The trees' part of the steps of a fit. Subclasses supply the loss."""

    n_estimators: Any
    boost_by: str
    categorical_features: Any
    monotonic_cst: Any
    interaction_cst: Any
    _forest: Forest
    _style = TREE_STYLE

    def _make_loss(self) -> Loss:
        raise NotImplementedError

    def fit_batches(
        self: Self,
        batches: Any,
        *,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
        rows_per_layer: int | None = None,
        cache_dir: Any = None,
    ) -> Self:
        """Fit the trees to more rows than memory holds.

        Parameters
        ----------
        batches : iterable or callable
            A re-iterable, or a function that returns an iterator, of ``(X, y)`` or
            ``(X, y, sample_weight)`` in the forms that `fit` takes. Every pass must give
            the same batches.
        X_val, y_val, sample_weight_val : default=None
            Validation rows for early stopping, in memory.
        rows_per_layer : int, default=None
            Grow each layer from the next so many rows, rounded up to whole batches, and
            keep no cache. It needs ``boost_by="layer"``. None uses all rows for each layer.
        cache_dir : path, default=None
            The folder for the memory-mapped cache, of which nothing remains afterwards.
            None is the system's temporary folder.

        Returns
        -------
        self : object
        """
        if rows_per_layer is not None:
            rows_per_layer = check_integer("rows_per_layer", rows_per_layer, at_least=1)
            if self.boost_by != "layer":
                raise ValueError("rows_per_layer needs boost_by='layer'.")
            if cache_dir is not None:
                raise ValueError("With rows_per_layer there is no cache. Drop cache_dir.")
        source = Stream(
            batches, None if rows_per_layer else Cache(cache_dir), rows_per_layer
        )
        return self._fit_source(source, (X_val, y_val, sample_weight_val))

    def _read_rows(self, *given: Any, **options: Any) -> Rows:
        # The trees' sums cannot skip a row, so those of zero weight go.
        return super()._read_rows(*given, **options).without_zero_weights()

    def _plan(self, rows: Dataset, *, resumes: bool, has_validation: bool) -> Plan:
        if not is_auto(self.n_estimators):
            name = "n_estimators, with warm_start," if resumes else "n_estimators"
            check_integer(
                name, self.n_estimators, at_least=max(1, resumes and self.n_iter_)
            )
        plan = super()._plan(rows, resumes=resumes, has_validation=has_validation)
        self._seed = plan.seed
        # Left to itself, a fit holds rows out only to learn how many rounds to take.
        is_trial = plan.stops_early and is_auto(self.early_stopping) and not has_validation
        is_small = rows.n_rows <= defaults.MAX_ROWS_TO_REFIT
        return plan._replace(refits=is_trial and is_small and not self.warm_start)

    def _can_spare_rows(self, n_rows: int) -> bool:
        return is_auto(self.n_estimators) and n_rows >= defaults.MIN_ROWS_TO_HOLD_OUT

    def _constraints(self) -> Constraints:
        columns = fitted_names(self), self.n_features_in_
        return Constraints.read(self.monotonic_cst, self.interaction_cst, *columns)

    def _encoding_style(self) -> Style:
        constraints = self._constraints()
        directions = () if constraints.directions is None else constraints.directions
        monotonic = tuple(np.flatnonzero(directions).tolist())
        return (
            super()
            ._encoding_style()
            ._replace(may_pair=constraints.may_pair, monotonic=monotonic)
        )

    def _train(
        self, train: Dataset, validation: Dataset | None, plan: Plan, progress: Progress
    ) -> None:
        booster = self._make_booster(train, validation, plan)
        warn_of_light_rows(booster.rules, booster.training.weighting.totals)
        scored = () if self._scores_by_loss() else (train, validation)
        trainer = TreeTrainer(self, booster, scored, plan)
        trainer.run(self._count_rounds(plan), progress)
        self._adopt(trainer.fitted_attributes())

    def _refit(self, rows: Dataset, growth: float, plan: Plan, progress: Progress) -> None:
        """Take as many more rounds than the trial as there are more rows; keep its curves."""
        n_rounds = min(round(self.n_iter_ * growth), self._count_rounds(plan))
        scored = (rows, None) if self.verbose and not self._scores_by_loss() else ()
        booster = self._make_booster(rows, None, plan)
        trainer = TreeTrainer(self, booster, scored, plan._replace(stops_early=False))
        trainer.run(n_rounds, progress)
        self._adopt(trainer.kept_model())

    def _adopt(self, attributes: dict[str, Any]) -> None:
        self.__dict__.update(attributes)
        # Trees that are still to come may want any table.
        if self._encoder is not None and not self.warm_start:
            is_read = (
                np.bincount(self._forest.feature + 1, minlength=self._n_features + 1)[1:]
                > 0
            )
            self._encoder = self._encoder.without_unread_tables(is_read)

    def _count_rounds(self, plan: Plan) -> int:
        """Return the most rounds that this fit may add."""
        n_earlier = self.n_iter_ if plan.resumes else 0
        if not is_auto(self.n_estimators):
            return int(self.n_estimators) - n_earlier
        n_rounds = defaults.auto_rounds(plan.rows.n_rows, stops_early=plan.stops_early)
        return n_rounds if plan.stops_early else max(0, n_rounds - n_earlier)

    def _make_booster(
        self, train: Dataset, validation: Dataset | None, plan: Plan
    ) -> Booster:
        """Resolve the parameters for these rows, and bin them."""
        n_features = self._n_features
        loss, constraints = self._make_loss(), self._constraints()
        _require_room(train, n_features, loss.n_outputs)
        n_threads = self._count_threads(train)
        n_jobs = n_threads if isinstance(train, Rows) else self.n_jobs
        held_out = None
        if validation is not None:
            held_out = to_shards(validation, partial(TreeShard, is_held_out=True), n_jobs)
        training = self._make_training_set(train, n_jobs)
        loss.calibrate(training)
        automatic = defaults.choose_defaults(
            defaults.Shape(
                plan.rows.n_rows, n_features, len(getattr(self, "classes_", ()))
            ),
            chooses_rounds=is_auto(self.n_estimators),
            hessian_scale=defaults.hessian_scale(training, loss),
        )
        rules = make_rules(self.get_params(deep=False), automatic, loss)
        rules = constraints.impose(rules, self._encoder, loss.n_outputs)
        if plan.resumes:
            self._check_resumable(rules, loss)
        booster = Booster(
            training, loss, rules, seed=plan.seed, n_threads=n_threads, validation=held_out,
            start=self._forest if plan.resumes else None,
        )  # fmt: skip
        if rules.refresh_bins is None and not isinstance(training, Windows):
            training.shards.tell(TreeShard.forget_values)
        return booster

    def _count_threads(self, train: Dataset) -> int:
        """Return the number of threads for this process."""
        # Beside workers it only scans histograms, and idle threads would spin.
        is_remote = isinstance(train, Batches) and not train.source.is_local
        is_small = isinstance(train, Rows) and train.X.size < MIN_VALUES_FOR_THREADS
        return (
            1
            if is_remote or (is_small and self.n_jobs is None)
            else count_threads(self.n_jobs)
        )

    def _make_training_set(self, train: Dataset, n_jobs: int | None) -> TrainingSet:
        n_targets = getattr(self, "n_outputs_", 1)
        targets = (
            n_targets,
            getattr(self, "classes_", None),
            getattr(self, "class_weight", None),
        )
        if isinstance(train, Batches) and train.source.window_rows:
            n_rows = min(train.source.window_rows, train.n_rows)
            return Windows(train.source, n_rows, count_threads(n_jobs), *targets)
        shards = to_shards(train, TreeShard, n_jobs)
        return TrainingSet(shards, *targets, is_in_memory=isinstance(train, Rows))

    def _check_resumable(self, rules: TreeRules, loss: Loss) -> None:
        forest = self._forest
        changes = {
            "multiclass_strategy": rules.leaf_width(loss.n_outputs)
            != forest.value.shape[1],
            "zero_as_missing": rules.zero_as_missing != forest.zero_as_missing,
            "the link of the loss": loss.has_log_link
            != getattr(self, "_has_log_link", False),
        }
        for name, has_changed in changes.items():
            if has_changed:
                raise ValueError(
                    f"warm_start cannot continue the trees, since {name} has changed. Change "
                    "it back, or set warm_start=False."
                )


def _require_room(train: Dataset, n_features: int, n_outputs: int) -> None:
    require_memory(
        BYTES_PER_COLUMN * n_features,
        f"Trees on {n_features:,} columns",
        "Drop the empty columns, or hash into fewer.",
    )
    if isinstance(train, Rows):
        require_memory(
            BYTES_PER_SCORE * train.n_rows * n_outputs,
            f"Scores for {train.n_rows:,} rows and {n_outputs:,} classes or outputs",
            "Use fit_batches, or GBDTRegressor if y is a quantity.",
        )
