"""What the two Rprop estimators share: all of `fit` but the targets."""

import warnings
from collections.abc import Collection
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from sklearn_ftrl._base.learner import Rows, all_or_nothing, has_validation_data
from sklearn_ftrl._base.matrices import check_matrix
from sklearn_ftrl._base.parameters import (
    check_choice,
    check_integer,
    check_real,
    draw_seed,
    is_auto,
)
from sklearn_ftrl._base.pooling import pool_rows
from sklearn_ftrl._base.progress import Progress
from sklearn_ftrl._base.threads import count_threads
from sklearn_ftrl._batches.sources import Group
from sklearn_ftrl._estimators.rprop_batches import RpropBatchesMixin
from sklearn_ftrl._network.architecture import ACTIVATIONS, Architecture
from sklearn_ftrl._network.descent import (
    Checkpoint,
    Descent,
    LossAndGradient,
    MeanLoss,
    draw_parameters,
)
from sklearn_ftrl._network.model import Network
from sklearn_ftrl._network.passes import Loss, serial_blas
from sklearn_ftrl._network.scaling import InputScaling, Moments, TargetScaling, measure
from sklearn_ftrl._network.trainer import Judges, Scorer, TrainingLog, require_finite
from sklearn_ftrl.optim._rprop import RpropRule, check_rule

# The part of the two docstrings that is the same.
SHARED_DOC = """\
activation : {"relu", "tanh", "logistic", "identity"}, default="relu"
        The hidden layers' activation.
    alpha : float or "auto", default="auto"
        The L2 penalty: ``alpha / 2 * sum(weights ** 2)`` is added to the weighted sum of
        the losses, on standardised data. Biases go free. ``"auto"`` is 5, or 1 for a
        linear model, and less on a few hundred rows or fewer.
    variant : {"irprop+", "irprop-", "rprop+", "rprop-"}, default="irprop+"
        What a weight does when its gradient changes sign.
    initial_step : float, default=0.01
        Every weight's first step size.
    eta_plus, eta_minus : float, default=1.2, 0.5
        A step size's factors when the gradient keeps its sign, and when it changes it.
    min_step, max_step : float, default=1e-6, 1.0
        The limits of a step size.
    max_iter : int, default=1000
        The most iterations in one call of `fit`. Each is one pass over all rows.
    tol : float, default=3e-4
        The gain that counts as progress: in the validation score when stopping early, and
        otherwise in the training objective. Losses are those of standardised targets.
    n_iter_no_change : int, default=10
        Stop after this many iterations without progress. The best iteration is kept.
    scoring : str, callable or None, default="loss"
        What ``train_score_`` and ``validation_score_`` hold: the negative loss or, more
        slowly, any scikit-learn scorer or (None) ``score``.
    validation_fraction : float, default=0.1
        The share of rows held out when stopping early without ``X_val``.
    validation_split : {"random", "last"}, default="random"
        Which rows those are.
    warm_start : bool, default=False
        Go on from the last fit, with its weights, step sizes and scaling.
    n_jobs : int, default=None
        The number of threads; None means all cores. It never changes the model.
    random_state : int, RandomState or None, default=0
        Seeds the first weights and the validation split.
    verbose : int, default=0
        Show a progress bar.

    Attributes
    ----------
    coefs_, intercepts_ : list of ndarray
        Each layer's weights, of shape (n_inputs, n_units), and biases. The scaling is
        folded in, so they apply to the data as given. Read-only.
    alpha_ : float
        The penalty that was used.
    n_iter_ : int
        The number of iterations, those of earlier warm-started fits included.
    loss_curve_ : ndarray of shape (n_iter,)
        The objective, mean loss plus penalty, after each iteration.
    train_score_, validation_score_ : ndarray of shape (n_iter + 1,)
        The scores before the first iteration and after each; higher is better. The second
        is empty without validation rows.
    n_features_in_ : int
        The number of columns of X.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if X had any."""


class Sample(NamedTuple):
    """Distinct rows of X in an order set by their content; the arrays follow ``rows``."""

    X: Any
    rows: np.ndarray
    y: np.ndarray
    weights: np.ndarray


class RpropLearner(RpropBatchesMixin):
    """A fully connected network trained by full-batch Rprop."""

    hidden_layer_sizes: Any
    activation: str
    alpha: float | str
    max_iter: int

    n_iter_: int
    loss_curve_: np.ndarray
    train_score_: np.ndarray
    validation_score_: np.ndarray
    _network: Network
    _checkpoint: Checkpoint

    @all_or_nothing
    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
    ) -> Any:
        """Train the network.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Finite values on any scale.
        y : array-like of shape (n_samples,)
            Labels or targets. The regressor also takes (n_samples, n_outputs).
        sample_weight : array-like of shape (n_samples,), default=None
            A weight of 2 equals a repeated row, and 0 a dropped one.
        X_val, y_val, sample_weight_val : array-like, default=None
            Rows to score after every iteration, for early stopping.

        Returns
        -------
        self
        """
        self._check_parameters()
        resumes = self.warm_start and self.__sklearn_is_fitted__()
        if not resumes:
            self._seed = draw_seed(self.random_state)
        train = self._check_rows(X, y, sample_weight, reset=not resumes)
        validation = None
        if has_validation_data(X_val, y_val, sample_weight_val):
            validation = self._check_rows(
                X_val, y_val, sample_weight_val, reset=False, name="sample_weight_val"
            )
        n_rows = len(train.y) if train.weights is None else np.count_nonzero(train.weights)
        can_validate = validation is not None or self._can_spare_rows(int(n_rows))
        stops_early = self._stops_early(has_validation=can_validate)
        if stops_early and validation is None:
            train, validation = self._split(train)

        pooled = self._pool(train)
        sample = self._reweigh(pooled, pooled)
        moments = measure(sample.X, sample.rows, sample.weights)
        if resumes:
            self._check_resumable(moments)
        else:
            self._start(moments, *self._describe_targets(sample))
        descent = self._descend(self._mean_loss(sample).with_gradient, moments)
        judges = self._appoint_judges(train, pooled, validation, stops_early)
        with serial_blas:
            self._iterate(descent, judges, X=X, y=y, sample_weight=sample_weight)
        return self

    @property
    def coefs_(self) -> list[np.ndarray]:
        """Each layer's weights, for X and y in their own units."""
        self._require_fitted()
        return [weights for weights, _ in self._network.layers_in_data_units()]

    @property
    def intercepts_(self) -> list[np.ndarray]:
        """Each layer's biases, for X and y in their own units."""
        self._require_fitted()
        return [biases for _, biases in self._network.layers_in_data_units()]

    def _predict_outputs(self, X: Any) -> np.ndarray:
        self._require_fitted()
        X = check_matrix(self, X, reset=False, allow_nan=False)
        return self._network.predict(X, count_threads(self.n_jobs))

    # What the regressor and the classifier fill in.

    def _describe_targets(self, sample: Sample) -> tuple[TargetScaling, np.ndarray]:
        """Return the scaling of the outputs, and the outputs to start from."""
        raise NotImplementedError

    def _describe_shards(self, shards: Group) -> tuple[TargetScaling, np.ndarray]:
        """Return the same for rows that lie in `NetworkShard` objects."""
        raise NotImplementedError

    def _network_targets(self, y: np.ndarray) -> np.ndarray:
        """Return checked y as the targets of a `Batch`."""
        raise NotImplementedError

    def _network_loss(self) -> Loss:
        raise NotImplementedError

    def _can_spare_rows(self, n_rows: int) -> bool:
        """Return whether ``early_stopping="auto"`` holds rows out."""
        return False

    def _reweigh(self, sample: Sample, train: Sample) -> Sample:
        """Apply any weights besides the rows' own."""
        return sample

    # The steps of `fit`.

    def _check_parameters(self) -> None:
        self._check_shared_parameters()
        self._hidden_widths()
        self._rule()
        check_choice("activation", self.activation, ACTIVATIONS)
        check_integer("max_iter", self.max_iter, at_least=1)
        if not is_auto(self.alpha):
            check_real("alpha, unless 'auto',", self.alpha, at_least=0)

    def _hidden_widths(self) -> tuple[int, ...]:
        sizes = self.hidden_layer_sizes
        # An iterator would be empty at its second reading, which means a linear model.
        if isinstance(sizes, str) or not isinstance(sizes, Collection):
            sizes = [sizes]
        name = "Each of hidden_layer_sizes"
        return tuple(check_integer(name, size, at_least=1) for size in sizes)

    def _rule(self) -> RpropRule:
        return check_rule({name: getattr(self, name) for name in RpropRule._fields})

    def _split(self, rows: Rows) -> tuple[Rows, Rows]:
        is_held_out = self._hold_out(rows.y, rows.weights, self._seed)
        return rows.take(~is_held_out), rows.take(is_held_out)

    def _pool(self, rows: Rows) -> Sample:
        # A step follows the gradient's sign, so the last bit of a sum can change the model.
        pooled = pool_rows(rows.X, rows.y, rows.weights, self._seed)
        return Sample(rows.X, pooled.rows, rows.y[pooled.rows], pooled.weights)

    def _start(self, moments: Moments, targets: TargetScaling, priors: np.ndarray) -> None:
        """Set the fitted attributes to those of an untrained network."""
        inputs = InputScaling.from_moments(moments)
        widths = (len(inputs.columns), *self._hidden_widths(), len(priors))
        architecture = Architecture(widths, self.activation)
        parameters = draw_parameters(
            architecture, inputs.entries_per_row, priors, self._seed
        )
        self._network = Network(architecture, parameters, inputs, targets)
        self._checkpoint = Checkpoint(parameters, self._rule().start(len(parameters)))
        self.n_iter_ = 0
        self.loss_curve_ = self.train_score_ = self.validation_score_ = np.empty(0)

    def _check_resumable(self, moments: Moments) -> None:
        architecture = self._network.architecture
        fitted = architecture.widths[1:-1], architecture.activation
        if fitted != (self._hidden_widths(), self.activation):
            raise ValueError(
                f"warm_start cannot change hidden_layer_sizes or activation from {fitted}. "
                "Set warm_start=False to train a new network."
            )
        varying = InputScaling.from_moments(moments).columns
        ignored = varying[self._network.input_scaling.input_of_column[varying] < 0]
        if len(ignored):
            warnings.warn(
                f"{len(ignored)} columns, such as {ignored[:3].tolist()}, were constant in "
                "the first fit and stay ignored. Set warm_start=False to use them.",
                stacklevel=2,
            )

    def _mean_loss(self, sample: Sample) -> MeanLoss:
        targets = self._network_targets(sample.y)
        shares = sample.weights / sample.weights.sum()
        batches = list(self._network.make_batches(sample.X, sample.rows, targets, shares))
        n_threads = count_threads(self.n_jobs)
        return MeanLoss(
            self._network.architecture, batches, self._network_loss(), n_threads
        )

    def _descend(self, loss_and_gradient: LossAndGradient, moments: Moments) -> Descent:
        architecture = self._network.architecture
        if is_auto(self.alpha):
            # Tiny data, or weights that sum to 1, must not end in a constant model.
            strength = 1.0 if architecture.is_linear_model else 5.0
            penalty = min(strength / max(moments.total_weight, moments.n_rows), 0.01)
            self.alpha_ = penalty * moments.total_weight
        else:
            self.alpha_ = float(self.alpha)
            penalty = self.alpha_ / moments.total_weight
        return Descent(
            loss_and_gradient, architecture, penalty, self._rule(), self._checkpoint
        )

    def _appoint_judges(
        self, train: Rows, pooled: Sample, validation: Rows | None, stops_early: bool
    ) -> Judges:
        def by_loss(rows: Rows) -> Scorer:
            mean_loss = self._mean_loss(self._reweigh(self._pool(rows), pooled))
            return lambda parameters: -require_finite(mean_loss(parameters))

        judge = by_loss if self._scores_by_loss() else self._judge_by_scoring
        return Judges(
            None if self._scores_by_loss() else judge(train),
            None if validation is None else judge(validation),
            stops_early,
        )

    def _judge_by_scoring(self, rows: Rows) -> Scorer:
        if rows.weights is not None and not rows.weights.all():
            rows = rows.take(rows.weights > 0)
        return lambda parameters: self._score_snapshot(
            {"_network": replace(self._network, parameters=parameters)}, rows
        )

    def _iterate(self, descent: Descent, judges: Judges, **callback_data: Any) -> None:
        """Step until the score stalls, and set the fitted attributes."""
        log = TrainingLog(descent, judges, self._new_history(), dict(self.__dict__))
        with Progress(
            self, self.max_iter, log.fitted_attributes, **callback_data
        ) as progress:
            for _ in range(self.max_iter):
                progress.begin_round()
                descent.step()
                log.record()
                if progress.end_round(loss=descent.objective) or log.has_stalled:
                    break
            else:
                warnings.warn(
                    f"Rprop was still improving after max_iter={self.max_iter} iterations. "
                    "The model is usable; raise max_iter to train it further.",
                    ConvergenceWarning,
                    stacklevel=2,
                )
            self.__dict__.update(log.fitted_attributes())
