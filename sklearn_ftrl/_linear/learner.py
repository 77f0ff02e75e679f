"""How the FTRL estimators learn in passes over their rows."""

import warnings
from dataclasses import replace
from functools import reduce
from typing import Any, TypeVar

import numpy as np
from sklearn.base import is_classifier
from sklearn.exceptions import ConvergenceWarning

from sklearn_ftrl._base.evidence import CHANCE_EVIDENCE, measure_evidence
from sklearn_ftrl._base.learner import Plan
from sklearn_ftrl._base.parameters import (
    check_flag,
    check_integer,
    check_real,
    is_auto,
)
from sklearn_ftrl._base.progress import Progress
from sklearn_ftrl._base.rows import Dataset, Rows
from sklearn_ftrl._base.threads import count_threads
from sklearn_ftrl._batches.stream import Stream
from sklearn_ftrl._linear.field_model import FieldModel
from sklearn_ftrl._linear.first_rows import (
    deciding_rows,
)
from sklearn_ftrl._linear.merging import under_rule
from sklearn_ftrl._linear.passes import Passes
from sklearn_ftrl._linear.scaling import ColumnScaling
from sklearn_ftrl._linear.shards import LinearShard
from sklearn_ftrl._linear.start import (
    LOWER_RATE_FACTORS,
    MAX_TESTED_VISITS,
    MIN_TESTED_ROWS,
    TALL_ROWS_PER_FEATURE,
    TALL_SOFTMAX_FACTOR,
    FirstRowsSummary,
    choose_passes,
    choose_start,
)
from sklearn_ftrl._linear.state import MIN_LEARNING_RATE, Rule, State
from sklearn_ftrl._linear.trainer import LinearTrainer
from sklearn_ftrl._linear.updates import Options, PassLoss, progressive_loss

Self = TypeVar("Self", bound="PassLearner")
# A learning rate, l1 and l2.
Setting = tuple[float, float, float]


class PassLearner(FieldModel):
    """Training. Subclasses supply the loss."""

    learning_rate: Any
    learning_rate_power: float
    initial_accumulator_value: float
    l1_regularization: Any
    l2_regularization: Any
    l2_shrinkage: float
    beta: float
    fit_intercept: bool
    max_iter: Any
    scale: bool | str
    shuffle: bool
    use_locking: bool

    def _loss_and_outputs(self) -> tuple[str, int]:
        """Return the loss's name, and the number of scores per row."""
        raise NotImplementedError

    def fit_batches(
        self: Self,
        batches: Any,
        *,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
    ) -> Self:
        """Learn from more rows than memory holds, reading them anew for each pass.

        ``shuffle`` mixes the rows within windows of about 17 million values. For a stream
        that can be read only once, use `partial_fit`.

        Parameters
        ----------
        batches : iterable or callable
            A re-iterable, or a function that returns an iterator, of ``(X, y)`` or
            ``(X, y, sample_weight)``. Every pass must give the same batches.
        X_val, y_val, sample_weight_val : default=None
            Rows in memory on which to score each pass.

        Returns
        -------
        self
        """
        return self._fit_source(Stream(batches), (X_val, y_val, sample_weight_val))

    def _split(self, rows: Dataset, plan: Plan) -> tuple[Dataset, Dataset | None]:
        if not isinstance(rows, Rows):
            return super()._split(rows, plan)
        return split_by_weights(
            rows, self._hold_out_rule(plan).mask(rows.y, rows.weights, rows.groups)
        )

    def _scales(self) -> bool:
        return is_auto(self.learning_rate) if is_auto(self.scale) else bool(self.scale)

    def _encode(
        self, train: Dataset, validation: Dataset | None, plan: Plan
    ) -> tuple[Dataset, Dataset | None]:
        train, validation = super()._encode(train, validation, plan)
        self.__dict__.pop("_first_rows", None)
        if not plan.resumes:
            self._fit_scaling(train if self.shuffle else deciding_rows(train))
        if self._scaling is None:
            return train, validation
        scale = self._scaling.transform_rows
        return train.map(scale), validation and validation.map(scale)

    def _fit_scaling(self, data: Dataset) -> None:
        # An encoder has scaled a table's numbers already.
        is_needed = self._scales() and self._encoder is None and data.n_rows > 0
        self._scaling = (
            ColumnScaling.fit(data, self._n_features, may_centre=self.fit_intercept)
            if is_needed
            else None
        )

    def _chosen_parameters(self, plan: Plan) -> dict[str, Any]:
        chosen = {"learning_rate": self.learning_rate_, "scale": self._scales()}
        return super()._chosen_parameters(plan) | chosen

    def _train(
        self, train: Dataset, validation: Dataset | None, plan: Plan, progress: Progress
    ) -> None:
        options, passes = self._options(plan.rows), self._schedule(train, plan.seed)
        state = self._resume_alone() if plan.resumes else None
        state = state or self._start(self._summarise(train, passes, options, plan), plan)
        trainer = LinearTrainer(self, state, passes, options, (train, validation), plan)
        trainer.run(self._count_passes(passes), progress)
        self._note_choices({"max_iter": self._count_passes(passes)})
        self._adopt(trainer, plan)

    def _schedule(self, data: Dataset, seed: int) -> Passes:
        return Passes.of(data, seed if self.shuffle else None, self.n_jobs)

    def _count_passes(self, passes: Passes) -> int:
        if not is_auto(self.max_iter):
            return int(self.max_iter)
        return choose_passes(passes.n_visits, is_tall=self._is_tall(passes))

    def _is_tall(self, passes: Passes) -> bool:
        return self.shuffle and (
            passes.n_distinct_rows >= TALL_ROWS_PER_FEATURE * self._n_features
        )

    def _summarise(
        self, data: Dataset, passes: Passes, options: Options, plan: Plan
    ) -> FirstRowsSummary:
        """Return what the start is chosen from, with a lower rate if the rows look like noise."""
        summary = self._summarise_rows(data, passes, options)
        is_free = is_auto(self.learning_rate) and is_auto(self.max_iter) and self.shuffle
        n_rows = passes.n_distinct_rows
        is_tested = (
            is_free and n_rows >= MIN_TESTED_ROWS and passes.n_visits < MAX_TESTED_VISITS
        )
        if is_free and self._is_tall(passes) and self._loss_and_outputs()[0] == "softmax":
            summary = summary._replace(rate_factor=TALL_SOFTMAX_FACTOR)
        for factor in (summary.rate_factor, *LOWER_RATE_FACTORS) if is_tested else ():
            summary = summary._replace(rate_factor=factor)
            trial = self._start(summary, plan)
            passes.make_pass(trial, options)
            loss = progressive_loss(trial)
            losses = loss.at_start, loss.by_setting.min()
            if (
                measure_evidence(*losses, n_rows, is_log_loss=is_classifier(self))
                > CHANCE_EVIDENCE
            ):
                break
        return summary

    def _summarise_rows(
        self, data: Dataset, passes: Passes, options: Options
    ) -> FirstRowsSummary:
        if self._scales() and not self.shuffle:
            return FirstRowsSummary.of_stream(deciding_rows(data), options.class_factors)
        loss = None if isinstance(data, Rows) else self._loss_and_outputs()[0]
        summaries = passes.shards.ask(LinearShard.summarise, options.class_factors, loss)
        # Rows in a given order start from the first row alone, however they are batched.
        return (
            reduce(FirstRowsSummary.merge, summaries) if self.shuffle else next(summaries)
        )

    def _start(self, summary: FirstRowsSummary, plan: Plan, n_features: int = 0) -> State:
        """Return an untrained state, by default for all the features."""
        loss, n_outputs = self._loss_and_outputs()
        scores, auto_rate = choose_start(
            summary, loss, n_outputs, fit_intercept=self.fit_intercept
        )
        # Keeping a best pass takes a copy of its setting, and another while it is replaced.
        n_copies = 2 if plan.stops_early or plan.refits else 0
        state = State.start(
            loss, self._rule(auto_rate), n_features or self._n_features, scores, n_copies
        )
        return replace(state, auto_rate=auto_rate, seed=plan.seed)

    def _adopt(self, trainer: LinearTrainer, plan: Plan) -> None:
        n_earlier = self.n_samples_seen_ if plan.resumes else 0
        self.__dict__.update(trainer.fitted_attributes())
        self._n_samples_seen = n_earlier + plan.rows.n_rows
        self.__dict__.pop("_last_batch_loss", None)
        self._warn_of_divergence(trainer.kept.loss, trainer.kept.setting)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        self._rule(auto_rate=1.0)
        if not is_auto(self.max_iter):
            check_integer("max_iter, unless 'auto',", self.max_iter, at_least=1)
        if not is_auto(self.scale):
            check_flag("scale, unless 'auto',", self.scale)
        check_flag("shuffle", self.shuffle)
        check_flag("use_locking", self.use_locking)

    def _settings(self, auto_rate: float) -> list[Setting]:
        """Return the settings to train side by side."""
        rate = auto_rate if is_auto(self.learning_rate) else self.learning_rate
        return [check_setting(rate, self.l1_regularization, self.l2_regularization)]

    def _rule(self, auto_rate: float) -> Rule:
        rates, l1, l2 = zip(*self._settings(auto_rate), strict=True)
        return Rule(
            rates,
            l1,
            l2,
            power=check_real("learning_rate_power", self.learning_rate_power, at_most=0),
            initial_accumulator=check_real(
                "initial_accumulator_value", self.initial_accumulator_value, at_least=0
            ),
            shrinkage=check_real("l2_shrinkage", self.l2_shrinkage, at_least=0),
            beta=check_real("beta", self.beta, at_least=0),
            fit_intercept=check_flag("fit_intercept", self.fit_intercept),
        )

    def _options(self, all_rows: Dataset | None) -> Options:
        """Return how to make a pass; a stream cannot give `all_rows`."""
        n_threads = 1 if self.n_jobs is None else count_threads(self.n_jobs)
        return Options(n_threads=n_threads, use_locking=bool(self.use_locking))

    def _resume(self) -> State:
        """Return the fitted state, sharing its arrays, under the present parameters."""
        self._require_training_state("more training")
        state, rule = self._state, self._rule_to_resume()
        if state.loss != self._loss_and_outputs()[0]:
            raise ValueError(
                f"The model was trained with loss={state.loss!r}. Set that again to go on, "
                "or fit from scratch."
            )
        return state if rule == state.rule else under_rule(state, rule)

    def _resume_alone(self) -> State | None:
        """Return a copy of the setting that predicts, unless it has learned nothing."""
        resumed = self._resume()
        if not resumed.n_visits:
            return None
        state = resumed.select(self._setting)
        return state if state.can_learn_in_place else state.copy()

    def _rule_to_resume(self) -> Rule:
        return self._rule(self._state.auto_rate)

    def _warn_of_divergence(self, loss: PassLoss, setting: int) -> None:
        if self._state.has_diverged or not loss.shows_divergence(setting):
            return
        self._state.has_diverged = True
        warnings.warn(
            f"{type(self).__name__} is diverging: its loss is "
            f"{loss.by_setting[setting]:.3g}, against {loss.at_start:.3g} with no "
            "learning. Scale the features, as scale=True does, or set "
            f"learning_rate below {self.learning_rate_:.3g}.",
            ConvergenceWarning,
            stacklevel=2,
        )


def check_setting(learning_rate: Any, l1: Any, l2: Any) -> Setting:
    """Return one learning rate and its penalties as numbers."""
    return (
        check_real("learning_rate", learning_rate, above=0, at_least=MIN_LEARNING_RATE),
        check_real("l1_regularization", l1, at_least=0),
        check_real("l2_regularization", l2, at_least=0),
    )


def split_by_weights(rows: Rows, is_held_out: np.ndarray) -> tuple[Rows, Rows]:
    """Return training and validation rows, told apart by weights so that X is shared."""
    weights = 1.0 if rows.weights is None else rows.weights
    return (
        replace(rows, weights=np.where(is_held_out, 0.0, weights)),
        replace(rows, weights=np.where(is_held_out, weights, 0.0)),
    )
