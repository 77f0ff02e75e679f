"""One fit of boosted trees: choosing rounds, holding rows out, and fitting again on all."""

from typing import TYPE_CHECKING, Any

import numpy as np

from sklearn_ftrl._base.learner import Rows
from sklearn_ftrl._base.memory import require_memory
from sklearn_ftrl._base.parameters import check_integer, draw_seed, is_auto
from sklearn_ftrl._base.progress import Progress
from sklearn_ftrl._base.threads import count_threads
from sklearn_ftrl._tables.encoder import TableEncoder, fit_encoder
from sklearn_ftrl._tables.schema import Table
from sklearn_ftrl._trees import defaults as gbdt_defaults
from sklearn_ftrl._trees.boosting.booster import Booster
from sklearn_ftrl._trees.boosting.rules import TreeRules
from sklearn_ftrl._trees.boosting.training_set import TrainingSet
from sklearn_ftrl._trees.boosting.tree_shard import Shard
from sklearn_ftrl._trees.constraints import Constraints
from sklearn_ftrl._trees.forest.forest import Forest
from sklearn_ftrl._trees.parameters import make_rules
from sklearn_ftrl._trees.trainer import (
    Measure,
    measure_by_loss,
    measure_by_scorer,
    run_rounds,
)
from sklearn_ftrl.boosting.shards import InMemory, Shards

if TYPE_CHECKING:
    from sklearn_ftrl._trees.base import BaseGBDT

# With fewer, nearly every step is serial, and waking threads for the rest only costs.
MIN_VALUES_FOR_THREADS = 100_000
# At the peak of a fit, also for an empty column.
BYTES_PER_COLUMN = 60


class TreeFit:
    """The state of a fit in progress, which leaves the estimator's model alone.

    Parameters
    ----------
    n_rows
        The number of training rows of positive weight.
    continues
        Whether to add to the estimator's present trees.
    """

    def __init__(self, estimator: "BaseGBDT", n_rows: int, *, continues: bool) -> None:
        self.estimator, self.n_rows = estimator, n_rows
        self.start: Forest | None = estimator._forest if continues else None
        self.encoder: TableEncoder | None = estimator._encoder if continues else None
        self.seed: int = estimator._seed if continues else draw_seed(estimator.random_state)
        self.n_threads = count_threads(estimator.n_jobs)
        self.constraints = Constraints.read(
            estimator.monotonic_cst,
            estimator.interaction_cst,
            estimator._column_names(),
            estimator.n_features_in_,
        )
        self.history = estimator._new_history()
        self.chooses_rounds = is_auto(estimator.n_estimators)
        self.n_start_rounds: int = estimator.n_iter_ if continues else 0
        self.max_rounds = self.n_start_rounds + gbdt_defaults.max_auto_rounds(n_rows)
        if not self.chooses_rounds:
            name = "n_estimators, with warm_start," if continues else "n_estimators"
            least = max(1, self.n_start_rounds)
            self.max_rounds = check_integer(name, estimator.n_estimators, at_least=least)
        self.n_kept_rounds: int | None = None

    def run(self, rows: Any, validation: Any, **callback_data: Any) -> dict[str, Any]:
        """Fit `Rows`, or a subclass's form of them; return the estimator's fitted attributes."""
        estimator = self.estimator
        stops_early = estimator._stops_early(has_validation=validation is not None)
        # Left to itself, a fit holds rows out only to learn how many rounds to take.
        is_trial = (
            self.chooses_rounds
            and is_auto(estimator.early_stopping)
            and validation is None
            and self.n_rows >= gbdt_defaults.MIN_ROWS_TO_HOLD_OUT
        )
        refits = (
            is_trial
            and not estimator.warm_start
            and self.n_rows <= gbdt_defaults.MAX_ROWS_TO_REFIT
        )
        train = rows
        if validation is None and (stops_early or is_trial):
            (train, validation), stops_early = self._split(rows), True

        train, validation = self._begin(train, validation)
        if self.chooses_rounds and not stops_early:
            self.max_rounds = max(self.n_start_rounds, self.defaults["n_estimators"])
        n_shown = (self.max_rounds - self.n_start_rounds) * (2 if refits else 1)
        with Progress(
            estimator, n_shown, self.fitted_attributes, **callback_data
        ) as progress:
            was_stopped = self.boost(
                progress, self._measure(train, validation), stops_early
            )
            if refits and not was_stopped:
                growth = rows.n_rows / train.n_rows
                del train, validation
                self._refit(rows, progress, growth)
        return self.fitted_attributes()

    def _split(self, rows: Any) -> tuple[Any, Any]:
        is_held_out = self.estimator._hold_out(rows.y, rows.weights, self.seed)
        return rows.take(~is_held_out), rows.take(is_held_out)

    def boost(self, progress: Progress, measure: Measure | None, stops_early: bool) -> bool:
        """Run the rounds and note how many to keep; return whether a callback stopped them."""
        was_stopped = run_rounds(
            self.booster,
            self.max_rounds,
            progress,
            self.history,
            measure,
            stops_early=stops_early,
        )
        if stops_early:
            # At least one round, so that there are trees to look at.
            self.n_kept_rounds = max(1, self.n_start_rounds + self.history.best_round)
        return was_stopped

    def _refit(self, rows: Rows, progress: Progress, growth: float) -> None:
        """Fit all the rows, for as many more rounds than the trial as there are more rows."""
        assert self.n_kept_rounds is not None
        n_rounds = min(round(self.n_kept_rounds * growth), self.max_rounds)
        self.n_kept_rounds = None
        del self.booster
        self._begin(rows, None)
        progress.expect(n_rounds)
        measure = measure_by_loss(self.booster) if self.estimator.verbose else None
        history = self.estimator._new_history()
        run_rounds(self.booster, n_rounds, progress, history, measure, stops_early=False)

    def _begin(self, train: Rows, validation: Rows | None) -> tuple[Rows, Rows | None]:
        """Make the booster; return the rows as the features that it reads."""
        if isinstance(train.X, Table):
            train = train._replace(X=self._encode(train))
        if self.estimator.n_jobs is None and train.X.size < MIN_VALUES_FOR_THREADS:
            self.n_threads = 1
        held_out = None
        if validation is not None:
            if self.encoder is not None:
                validation = validation._replace(X=self.encoder.transform(validation.X))
            held_out = InMemory(
                Shard(*validation, self.n_threads, is_held_out=True), self.n_threads
            )
        shards = InMemory(Shard(*train, self.n_threads), self.n_threads)
        self.make_booster(
            shards,
            held_out,
            n_features=train.X.shape[1],
            n_targets=train.y.size // len(train.y),
        )
        return train, validation

    def _encode(self, train: Rows) -> Any:
        encoder, features = fit_encoder(
            train.X,
            self.estimator._encoding_targets(train.y),
            train.weights,
            seed=self.seed,
            may_pair=self.constraints.may_pair,
            n_threads=self.n_threads,
        )
        earlier = self._settle_encoder(encoder)
        return features if earlier is None else earlier.transform(train.X)

    def _settle_encoder(self, fresh: TableEncoder) -> TableEncoder | None:
        """Adopt ``fresh`` unless there are earlier trees, which are tied to their encoder.

        Return that one if the rows are new to it. Its own rows need cross-fitting again.
        """
        if self.start is None:
            self.encoder = fresh
            return None
        assert self.encoder is not None
        return None if fresh.encodes_like(self.encoder) else self.encoder

    def make_booster(
        self,
        shards: Shards,
        validation: Shards | None,
        *,
        n_features: int,
        n_targets: int,
    ) -> None:
        """Resolve the parameters for these rows, and bin them."""
        estimator = self.estimator
        require_memory(
            BYTES_PER_COLUMN * n_features,
            f"Trees on {n_features:,} columns",
            "Drop the empty columns, or hash into fewer.",
        )
        classes = getattr(estimator, "classes_", None)
        training = TrainingSet(
            shards, n_targets, classes, getattr(estimator, "class_weight", None)
        )
        loss = estimator._make_loss(training, n_targets)
        n_classes = 0 if classes is None else len(classes)
        self.defaults = gbdt_defaults.choose_defaults(
            gbdt_defaults.Shape(self.n_rows, n_features, n_classes),
            chooses_rounds=self.chooses_rounds,
            hessian_scale=gbdt_defaults.hessian_scale(training, loss),
        )
        rules = make_rules(estimator.get_params(deep=False), self.defaults, loss)
        rules = self.constraints.impose(rules, self.encoder, loss.n_outputs)
        self._check_continuation(rules, loss.n_outputs)
        self.booster = Booster(
            training,
            loss,
            rules,
            seed=self.seed,
            n_threads=self.n_threads,
            validation=validation,
            start=self.start,
        )

    def _check_continuation(self, rules: TreeRules, n_outputs: int) -> None:
        start = self.start
        if start is None:
            return
        changes = {
            "the number of outputs": n_outputs != len(start.bias),
            "multiclass_strategy": rules.leaf_width(n_outputs) != start.value.shape[1],
            "zero_as_missing": rules.zero_as_missing != start.zero_as_missing,
            "the link of the loss": self.estimator._link_changed(),
        }
        for name, has_changed in changes.items():
            if has_changed:
                raise ValueError(
                    f"warm_start cannot continue the trees, since {name} has changed. Change "
                    "it back, or set warm_start=False."
                )

    def _measure(self, train: Rows, validation: Rows | None) -> Measure | None:
        if not self.estimator._scores_by_loss():
            return measure_by_scorer(self.estimator, self.booster, train, validation)
        is_watched = validation is not None or self.estimator.verbose
        return measure_by_loss(self.booster) if is_watched else None

    def fitted_attributes(self) -> dict[str, Any]:
        """Return the attributes of the model as it stands."""
        forest = self.booster.forest(self.n_kept_rounds)
        attributes: dict[str, Any] = {
            "_forest": forest,
            "_encoder": self.encoder,
            "_seed": self.seed,
            "n_iter_": forest.n_trees // forest.trees_per_round,
            "n_trees_per_iteration_": forest.trees_per_round,
            "learning_rate_": self.booster.rules.learning_rate,
        }
        for name, scores in [
            ("train_score_", self.history.train),
            ("validation_score_", self.history.validation),
        ]:
            earlier = (
                getattr(self.estimator, name) if self.start is not None and scores else []
            )
            attributes[name] = np.array(
                [*earlier[: self.n_start_rounds], *scores], dtype=float
            )
        return attributes
