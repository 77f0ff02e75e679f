"""How the trees fit: the number of rounds, and the booster for the rows."""

import math
from functools import partial
from typing import Any, TypeVar

import numpy as np

from sklearn_ftrl._base.evidence import measure_evidence, shrink_rounds
from sklearn_ftrl._base.learner import Plan
from sklearn_ftrl._base.memory import require_memory
from sklearn_ftrl._base.names import fitted_names
from sklearn_ftrl._base.parameters import check_flag, check_integer, is_auto
from sklearn_ftrl._base.progress import Progress
from sklearn_ftrl._base.rows import Dataset, Rows
from sklearn_ftrl._base.threads import count_threads
from sklearn_ftrl._batches.batches import Batches, to_shards
from sklearn_ftrl._batches.cache import Cache
from sklearn_ftrl._batches.learner import BatchLearner
from sklearn_ftrl._batches.stream import Stream
from sklearn_ftrl._tables.plan import TREE_STYLE, Style
from sklearn_ftrl._trees import crossing, defaults, outputs
from sklearn_ftrl._trees.boosting.booster import Booster
from sklearn_ftrl._trees.boosting.rules import TreeRules
from sklearn_ftrl._trees.boosting.training_set import TrainingSet
from sklearn_ftrl._trees.boosting.tree_shard import TreeShard
from sklearn_ftrl._trees.boosting.windows import Windows
from sklearn_ftrl._trees.constraints import Constraints
from sklearn_ftrl._trees.forest.forest import Forest, average_forests
from sklearn_ftrl._trees.losses.base import Loss
from sklearn_ftrl._trees.losses.ranking import RankingLoss
from sklearn_ftrl._trees.parameters import (
    describe_rules,
    make_rules,
    parameters_of_model,
    warn_of_light_rows,
)
from sklearn_ftrl._trees.trainer import TreeTrainer

Self = TypeVar("Self", bound="TreeLearner")

# With fewer, nearly every step is serial, and waking threads for the rest only costs.
MIN_VALUES_FOR_THREADS = 100_000
# At the peak of a fit: for a column, even an empty one, and for each score of each row.
BYTES_PER_COLUMN, BYTES_PER_SCORE = 60, 16


class TreeLearner(BatchLearner):
    """The trees' part of the steps of a fit. Subclasses supply the loss."""

    n_models: int
    numeric_crosses: bool | None
    n_estimators: Any
    boost_by: str
    categorical_features: Any
    monotonic_cst: Any
    interaction_cst: Any
    _forest: Forest
    # The features in use that had missing values in training; None if that is not known.
    _gappy_features: tuple[int, ...] | None = None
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
        self._require_batch_training()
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

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_integer("n_models", self.n_models, at_least=1)
        if self.numeric_crosses is not None:
            check_flag("numeric_crosses, unless None,", self.numeric_crosses)

    def _count_models(self) -> int:
        return self.n_models

    def _derives_from_numbers(self) -> bool:
        return (
            self.n_models > 1
            if self.numeric_crosses is None
            else bool(self.numeric_crosses)
        )

    def _read_rows(self, *given: Any, **options: Any) -> Rows:
        # The trees' sums cannot skip a row, so those of zero weight go.
        return super()._read_rows(*given, **options).without_zero_weights()

    def _plan(self, rows: Dataset, *, resumes: bool, has_validation: bool) -> Plan:
        if resumes and self.n_models > 1:
            raise ValueError(
                "warm_start cannot continue several models. Set n_models=1 to add rounds to "
                "their mean."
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

    def _encode(
        self, train: Dataset, validation: Dataset | None, plan: Plan
    ) -> tuple[Dataset, Dataset | None]:
        """Crosses are added last, by `_cross`."""
        crosses = self._encoder.crosses if plan.resumes and self._encoder else None
        if self._encoder is not None:
            self._encoder = self._encoder.with_crosses(None)
        encoded = super()._encode(train, validation, plan)
        if self._encoder is not None:
            self._encoder = self._encoder.with_crosses(crosses)
        return encoded

    def _train(
        self, train: Dataset, validation: Dataset | None, plan: Plan, progress: Progress
    ) -> None:
        n_rounds = [self._count_rounds(plan, model) for model in range(self.n_models)]
        self._run_models(
            train, validation, plan, progress, n_rounds, "trial" if plan.refits else "model"
        )

    def _refit(self, rows: Dataset, growth: float, plan: Plan, progress: Progress) -> None:
        """Take as many more rounds than the trial as there are more rows; keep its curves."""
        found = np.broadcast_to(self.params_["n_estimators"], self.n_models).tolist()
        evidence = self._trial_evidence(rows.n_rows * (1 - 1 / growth))
        least = defaults.MIN_ROUGH_ROUNDS if self._make_loss().is_rough else 1
        n_rounds = [
            min(
                max(shrink_rounds(n * growth, evidence), least),
                self._count_rounds(plan, model),
            )
            for model, n in enumerate(found)
        ]
        self._run_models(
            rows, None, plan._replace(stops_early=False), progress, n_rounds, "refit"
        )

    def _trial_evidence(self, n_held_out: float) -> float:
        loss, losses = self._make_loss(), -self.validation_score_
        if not (loss.measures_evidence and self._stops_by_loss()):
            return math.inf
        return measure_evidence(
            losses[0], losses.min(), n_held_out, is_log_loss=loss.is_log_likelihood
        )

    def _run_models(
        self,
        train: Dataset,
        validation: Dataset | None,
        plan: Plan,
        progress: Progress,
        n_rounds: list[int],
        name: str,
    ) -> None:
        """Fit each model, and adopt their mean. The curves are the first model's."""
        forests, choices = [], []
        fitted: dict[str, Any] = {}
        gaps = set(self._gappy_features or ()) if plan.resumes else set()
        for model, limit in enumerate(n_rounds):
            if model == self._first_crossed_model(plan):
                train, validation = self._cross(train, validation, plan)
            booster = self._make_booster(train, validation, plan, model)
            if name != "refit" and not model:
                warn_of_light_rows(booster.rules, booster.training.weighting.totals)
            is_scored = not self._scores_by_loss() and (name != "refit" or self.verbose)
            trainer = TreeTrainer(
                self, booster, (train, validation) if is_scored else (), plan
            )
            trainer.run(limit, progress, name)
            kept = trainer.kept_model()
            fitted = fitted or kept | ({} if name == "refit" else trainer.curves())
            forests.append(kept["_forest"])
            choices.append(
                describe_rules(booster.rules)
                | self._describe_loss(booster.loss)
                | {"n_estimators": kept["n_iter_"]}
            )
            gaps |= set(np.flatnonzero(booster.training.has_missing).tolist())
            del booster, trainer  # The next model needs their memory.
            if progress.was_stopped:
                break
        forest = average_forests(forests)
        self.__dict__.update(
            fitted, _forest=forest, n_iter_=forest.n_trees // forest.trees_per_round
        )
        if not plan.resumes or self._gappy_features is not None:
            self._gappy_features = tuple(sorted(gaps.intersection(forest.feature.tolist())))
        by_name = {key: [choice[key] for choice in choices] for key in choices[0]}
        self._note_choices(
            {
                key: values if len(set(values)) > 1 else values[0]
                for key, values in by_name.items()
            }
        )
        self._after_trees(train, validation, plan)
        # Trees that are still to come may want any table.
        if self._encoder is not None and not self.warm_start:
            self._encoder = self._encoder.without_unread_tables(
                forest.is_read(self._n_features)
            )

    def _after_trees(self, train: Dataset, validation: Dataset | None, plan: Plan) -> None:
        """Learn whatever rests on the finished trees, after a trial and again after a refit."""

    def _describe_loss(self, loss: Loss) -> dict[str, Any]:
        """Return what the loss has chosen, by the names of the parameters."""
        return {}

    def _first_crossed_model(self, plan: Plan) -> int | None:
        if plan.resumes:
            return 0 if self._encoder and self._encoder.crosses else None
        return {True: 0, None: 1, False: None}[self.numeric_crosses]

    def _cross(
        self, train: Dataset, validation: Dataset | None, plan: Plan
    ) -> tuple[Dataset, Dataset | None]:
        """Add crosses of the columns that a pilot fit finds useful, or those of a warm start."""
        assert self._encoder is not None
        if not plan.resumes:
            pilot = self._make_booster(train, None, plan, None)
            TreeTrainer(self, pilot, (), plan._replace(stops_early=False)).run(
                crossing.PILOT_ROUNDS, Progress.silent()
            )
            gains = pilot.forest().feature_gains()
            self._encoder = self._encoder.with_crosses(
                crossing.choose_crosses(self._encoder, gains, self._constraints())
            )
        if self._encoder.crosses is None:
            return train, validation
        add = partial(
            crossing.add_crosses, self._encoder.crosses, self._encoder.is_categorical
        )
        return train.map(add), validation and validation.map(add)

    def _parameters_of(self, model: int) -> dict[str, Any]:
        return parameters_of_model(self.get_params(deep=False), model)

    def _count_rounds(self, plan: Plan, model: int) -> int:
        """Return the most rounds that this fit may add to a model."""
        n_earlier = self.n_iter_ if plan.resumes else 0
        if not is_auto(self.n_estimators):
            name = "n_estimators, with warm_start," if plan.resumes else "n_estimators"
            return (
                check_integer(
                    name,
                    self._parameters_of(model)["n_estimators"],
                    at_least=max(1, n_earlier),
                )
                - n_earlier
            )
        n_rounds = defaults.auto_rounds(
            plan.rows.n_rows,
            stops_early=plan.stops_early or plan.refits,
            is_slow=self._make_loss().is_slow,
        )
        return n_rounds if plan.stops_early or plan.refits else max(0, n_rounds - n_earlier)

    def _make_booster(
        self, train: Dataset, validation: Dataset | None, plan: Plan, model: int | None
    ) -> Booster:
        """Resolve the parameters of a model, or (None) of a pilot fit, and bin the rows."""
        n_features = self._n_features
        loss, constraints = self._make_loss(), self._constraints()
        _require_room(train, n_features, loss.n_outputs)
        train, validation = (
            train.map(loss.prepare),
            validation and validation.map(loss.prepare),
        )
        factors = (
            outputs.find_output_factors(train)
            if loss.n_outputs > 1 and loss.can_scale_outputs
            else None
        )
        if factors is not None:
            scale = partial(outputs.scale_outputs, factors)
            train, validation = train.map(scale), validation and validation.map(scale)
        n_threads = self._count_threads(train)
        n_jobs = n_threads if isinstance(train, Rows) else self.n_jobs
        held_out = None
        if validation is not None:
            held_out = to_shards(validation, partial(TreeShard, is_held_out=True), n_jobs)
        training = self._make_training_set(train, loss, n_jobs)
        loss.calibrate(training)
        automatic = defaults.choose_defaults(
            defaults.Shape(
                plan.rows.n_rows,
                n_features,
                self._n_classes,
                self._is_multilabel * loss.n_outputs,
                isinstance(loss, RankingLoss),
            ),
            chooses_rounds=is_auto(self.n_estimators),
            hessian_scale=defaults.hessian_scale(training, loss),
            min_leaf_rows=loss.min_leaf_rows,
            leaf_share=loss.leaf_share,
            model=model or 0,
            is_slow=loss.is_slow,
        )
        given = self._parameters_of(model or 0)
        if model is None:
            given["learning_rate"] = crossing.PILOT_RATE
        rules = constraints.impose(
            make_rules(given, automatic, loss), self._encoder, loss.n_outputs
        )
        if plan.resumes:
            self._check_resumable(rules, loss)
        booster = Booster(
            training, loss, rules, seed=plan.seed + (model or 0), n_threads=n_threads,
            validation=held_out, start=self._forest if plan.resumes else None,
            output_factors=factors,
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

    def _make_training_set(
        self, train: Dataset, loss: Loss, n_jobs: int | None
    ) -> TrainingSet:
        targets = (
            1 if self._n_classes else loss.n_outputs,
            getattr(self, "classes_", None) if self._n_classes else None,
            getattr(self, "class_weight", None),
        )
        if isinstance(train, Batches) and train.source.window_rows:
            n_rows = min(train.source.window_rows, train.n_rows)
            return Windows(train.source, n_rows, count_threads(n_jobs), *targets)
        shards = to_shards(train, TreeShard, n_jobs)
        return TrainingSet(shards, *targets, is_in_memory=isinstance(train, Rows))

    def _check_resumable(self, rules: TreeRules, loss: Loss) -> None:
        forest = self._forest
        if forest.absent_is_missing:
            raise ValueError(
                "warm_start cannot continue a model from XGBoost, whose absent entries are "
                "missing. Pass its raw scores as the offset of a new model."
            )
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
