"""How the FTRL estimators learn: `fit`, and the steps of `partial_fit`."""

import warnings
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from sklearn_ftrl._base.learner import Rows, all_or_nothing, has_validation_data
from sklearn_ftrl._base.matrices import check_matrix, check_weights
from sklearn_ftrl._base.parameters import (
    check_flag,
    check_integer,
    check_real,
    draw_seed,
    is_auto,
)
from sklearn_ftrl._base.pooling import pool_rows
from sklearn_ftrl._base.threads import count_threads
from sklearn_ftrl._estimators.ftrl_batches import FTRLBatchesMixin
from sklearn_ftrl._linear.base import FTRLModel
from sklearn_ftrl._linear.passes import Options, PassLoss, learn_pass, progressive_loss
from sklearn_ftrl._linear.start import Glimpse, choose_passes, choose_start
from sklearn_ftrl._linear.state import MIN_LEARNING_RATE, Rule, State
from sklearn_ftrl._linear.trainer import Checkpoint, Passes
from sklearn_ftrl._linear.visits import InOrder, Schedule, Shuffled, count_work

Estimator = TypeVar("Estimator", bound="FTRLLearner")
# A learning rate, l1 and l2.
Setting = tuple[float, float, float]

# `partial_fit` applies this many entries and lanes in one call that cannot be interrupted,
# in well under a second. For more, it works on a copy of the state.
IN_PLACE_WORK = 2**26


class FTRLLearner(FTRLBatchesMixin, FTRLModel):
    """Training. Subclasses supply the loss and the checks of ``y``."""

    learning_rate: Any
    learning_rate_power: float
    initial_accumulator_value: float
    l1_regularization: Any
    l2_regularization: Any
    l2_shrinkage: float
    beta: float
    fit_intercept: bool
    max_iter: Any
    shuffle: bool
    use_locking: bool

    def _loss_and_outputs(self) -> tuple[str, int]:
        """Return the loss's name, and the number of scores per row."""
        raise NotImplementedError

    @all_or_nothing
    def fit(
        self: Estimator,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
    ) -> Estimator:
        """Learn from the rows in up to `max_iter` passes.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Finite numbers. Dense arrays of floats and canonical CSR are not copied.
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), default=None
        X_val, y_val, sample_weight_val : default=None
            Rows on which to score each pass.

        Returns
        -------
        self
        """
        self._check_parameters()
        resumes = self.warm_start and self.__sklearn_is_fitted__()
        rows = self._check_rows(X, y, sample_weight, reset=not resumes)
        validation = None
        if has_validation_data(X_val, y_val, sample_weight_val):
            validation = self._check_rows(
                X_val, y_val, sample_weight_val, reset=False, name="sample_weight_val"
            )
        self._train(rows, validation, resumes=resumes)
        return self

    def _train(self, rows: Rows, validation: Rows | None, *, resumes: bool) -> None:
        seed = self._state.seed if resumes else draw_seed(self.random_state)
        options = self._options(rows)
        stops_early = self._stops_early(has_validation=validation is not None)
        if stops_early and validation is None:
            rows, validation = split_rows(rows, self._hold_out(rows.y, rows.weights, seed))
        schedule = self._schedule(rows, seed)
        state = self._resume_alone() if resumes else None
        state = state or self._start(schedule, options, seed)
        passes = Passes(self, state, rows, validation, options)
        kept = passes.run(schedule, self._count_passes(schedule), stops_early=stops_early)
        self._adopt(kept, passes)

    def _count_passes(self, schedule: Schedule) -> int:
        return choose_passes(schedule) if is_auto(self.max_iter) else int(self.max_iter)

    def _adopt(self, kept: Checkpoint, passes: Passes) -> None:
        self.__dict__.update(kept.attributes())
        self.train_score_ = np.array(passes.history.train)
        self.validation_score_ = np.array(passes.history.validation)
        self._warn_of_divergence(kept.loss, kept.setting)

    def _learn_batch(self, X: Any, y: Any, sample_weight: Any) -> None:
        """Check a batch of `partial_fit`, and then apply all of it or none."""
        self._check_parameters()
        is_first = not self.__sklearn_is_fitted__()
        X = check_matrix(self, X, reset=is_first, allow_nan=False)
        y = self._check_y(y, X.shape[0], reset=False)
        weights = check_weights(sample_weight, len(y), allow_all_zero=True)
        schedule, options = InOrder(X, y, weights), self._options(None)
        block_rows = None
        resumed = None if is_first else self._resume()
        if resumed is None or not resumed.n_visits:
            seed = draw_seed(self.random_state) if is_first else self._state.seed
            state = self._start(schedule, options, seed)
        elif (
            resumed.can_learn_in_place
            and count_work(X, resumed.cells.shape[2]) <= IN_PLACE_WORK
        ):
            # Ctrl-C cannot take these updates back, so their rule and counters must be in
            # the very state that the estimator holds.
            state, block_rows = self._state, len(y)
            if resumed is not state:
                state.change_rule(resumed.rule)
        else:
            state = resumed.copy()
        learn_pass(state, schedule, options, is_fresh=True, block_rows=block_rows)
        self._state = state
        if is_first:
            self._setting, self.n_iter_ = 0, 1
            self.train_score_, self.validation_score_ = np.empty(0), np.empty(0)
        self._after_batch()

    def _after_batch(self) -> None:
        self._warn_of_divergence(progressive_loss(self._state), self._setting)

    def _check_parameters(self) -> None:
        self._check_shared_parameters()
        self._rule(auto_rate=1.0)
        if not is_auto(self.max_iter):
            check_integer("max_iter, unless 'auto',", self.max_iter, at_least=1)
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

    def _options(self, all_rows: Rows | None) -> Options:
        """Return how to make a pass; a stream cannot give `all_rows`."""
        n_threads = 1 if self.n_jobs is None else count_threads(self.n_jobs)
        return Options(n_threads=n_threads, use_locking=bool(self.use_locking))

    def _schedule(self, rows: Rows, seed: int) -> Schedule:
        if not self.shuffle:
            return InOrder(*rows)
        return Shuffled(rows.X, rows.y, pool_rows(*rows, seed), seed)

    def _start(self, schedule: Schedule, options: Options, seed: int) -> State:
        """Return an untrained state."""
        return self._start_from(Glimpse.of(schedule, options.class_factors), seed)

    def _start_from(self, glimpse: Glimpse, seed: int) -> State:
        loss, n_outputs = self._loss_and_outputs()
        scores, auto_rate = choose_start(
            glimpse, loss, n_outputs, fit_intercept=self.fit_intercept
        )
        state = State.start(loss, self._rule(auto_rate), self.n_features_in_, scores)
        return replace(state, auto_rate=auto_rate, seed=seed)

    def _resume(self) -> State:
        """Return the fitted state, sharing its arrays, under the present parameters."""
        self._require_training_state("more training")
        state, rule = self._state, self._rule_to_resume()
        if state.loss != self._loss_and_outputs()[0]:
            raise ValueError(
                f"The model was trained with loss={state.loss!r}. Set that again to go on, "
                "or fit from scratch."
            )
        return state if rule == state.rule else replace(state, rule=rule)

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
            "learning. Scale the features (with MaxAbsScaler, if they are sparse), or set "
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


def split_rows(rows: Rows, is_held_out: np.ndarray) -> tuple[Rows, Rows]:
    """Return training and validation rows, told apart by weights so that X is shared."""
    weights = 1.0 if rows.weights is None else rows.weights
    return (
        rows._replace(weights=np.where(is_held_out, 0.0, weights)),
        rows._replace(weights=np.where(is_held_out, weights, 0.0)),
    )
