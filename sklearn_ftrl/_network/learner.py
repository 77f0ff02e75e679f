"""What the two Rprop estimators share: all but their targets."""

import math
import warnings
from collections.abc import Collection
from dataclasses import replace
from functools import partial, reduce
from typing import Any, TypeVar

import numpy as np
from sklearn.base import is_classifier
from sklearn.exceptions import ConvergenceWarning

from sklearn_ftrl._base.commit import shallow_copy
from sklearn_ftrl._base.evidence import measure_evidence, shrink_rounds
from sklearn_ftrl._base.learner import Plan
from sklearn_ftrl._base.metrics import is_loss
from sklearn_ftrl._base.moments import Moments
from sklearn_ftrl._base.parameters import check_choice, check_integer, check_real, is_auto
from sklearn_ftrl._base.persistence import require
from sklearn_ftrl._base.progress import Progress
from sklearn_ftrl._base.rows import Dataset, Rows, has_several_groups
from sklearn_ftrl._base.stored_state import MAX_SEED, require_count, stored_attribute
from sklearn_ftrl._base.threads import count_threads
from sklearn_ftrl._base.trainer import EarlyStopper
from sklearn_ftrl._batches.batches import to_shards
from sklearn_ftrl._batches.cache import Cache
from sklearn_ftrl._batches.learner import BatchLearner
from sklearn_ftrl._batches.shards import Shards
from sklearn_ftrl._batches.stream import Stream
from sklearn_ftrl._network import search
from sklearn_ftrl._network.architecture import ACTIVATIONS, Architecture
from sklearn_ftrl._network.blas import serial_blas
from sklearn_ftrl._network.descent import (
    Checkpoint,
    Descent,
    LossAndGradient,
    draw_parameters,
)
from sklearn_ftrl._network.model import Network
from sklearn_ftrl._network.passes import Loss
from sklearn_ftrl._network.rprop import RpropRule, check_rule
from sklearn_ftrl._network.scaling import InputScaling, TargetScaling
from sklearn_ftrl._network.shard import NetworkShard
from sklearn_ftrl._network.trainer import NetworkTrainer, Scorer

Self = TypeVar("Self", bound="RpropLearner")


class RpropLearner(BatchLearner):
    """A fully connected network trained by full-batch Rprop, on gradients summed over shards."""

    hidden_layer_sizes: Any
    activation: str
    alpha: float | str
    max_iter: int
    _network: Network
    _checkpoint: Checkpoint

    def fit_batches(
        self: Self,
        batches: Any,
        *,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
        cache_dir: Any = None,
    ) -> Self:
        """Train on more rows than memory holds. Every step still sees all of them.

        Parameters
        ----------
        batches : iterable or callable
            A re-iterable, or a function that returns an iterator, of ``(X, y)`` or
            ``(X, y, sample_weight)``. Every pass must give the same batches.
        X_val, y_val, sample_weight_val : array-like, default=None
            Rows in memory to score after every iteration, for early stopping.
        cache_dir : path, default=None
            The folder for the memory-mapped, standardised rows, of which nothing remains
            afterwards. None is the system's temporary folder.

        Returns
        -------
        self
        """
        source = Stream(batches, Cache(cache_dir))
        return self._fit_source(source, (X_val, y_val, sample_weight_val))

    @property
    def coefs_(self) -> list[np.ndarray]:
        """Each layer's weights, for X and y in their own units."""
        self._require_fitted()
        return [weights for weights, _ in self._layers_in_data_units()]

    @property
    def intercepts_(self) -> list[np.ndarray]:
        """Each layer's biases, for X and y in their own units."""
        self._require_fitted()
        return [biases for _, biases in self._layers_in_data_units()]

    def _layers_in_data_units(self) -> list[tuple[np.ndarray, np.ndarray]]:
        layers = self._network.layers_in_data_units()
        if self._encoder is not None and self._encoder.scaled_numbers is not None:
            layers[0] = self._encoder.scaled_numbers.in_column_units(*layers[0])
        return layers

    def _raw_scores(self, X: Any) -> np.ndarray:
        features = self._to_features(X)
        return self._network.predict(features, count_threads(self.n_jobs))

    def _describe_targets(
        self, shards: Shards[NetworkShard], *, is_in_memory: bool
    ) -> tuple[TargetScaling, np.ndarray]:
        """Return the scaling of the outputs, and the outputs to start from."""
        raise NotImplementedError

    def _network_loss(self) -> Loss:
        raise NotImplementedError

    def _class_factors(self, shards: Shards[NetworkShard]) -> np.ndarray | None:
        return None

    def _check_parameters(self) -> None:
        super()._check_parameters()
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

    def _holds_out(self, plan: Plan) -> bool:
        return plan.stops_early or self._searches(plan.rows)

    def _searches(self, rows: Dataset) -> bool:
        """Return whether held-out rows choose the penalty and the length, if none are given."""
        is_free = (
            is_auto(self.alpha) and is_auto(self.early_stopping) and not self.warm_start
        )
        is_long = self.max_iter >= search.MIN_ITERATIONS
        return (
            is_free
            and is_long
            and rows.n_rows >= search.MIN_ROWS
            and has_several_groups(rows)
        )

    def _plan(self, rows: Dataset, *, resumes: bool, has_validation: bool) -> Plan:
        plan = super()._plan(rows, resumes=resumes, has_validation=has_validation)
        return plan._replace(stops_early=has_validation) if self._searches(rows) else plan

    def _train(
        self, train: Dataset, validation: Dataset | None, plan: Plan, progress: Progress
    ) -> None:
        self._seed, strength, max_iter = plan.seed, None, self.max_iter
        curves: search.Curves = {}
        if validation is None and self._searches(plan.rows):
            folds = search.split_folds(train, self._hold_out_rule(plan))
            if folds:
                strength, n_iter, curves = search.choose(partial(self._try, plan), folds)
                evidence = self._evidence(-curves["validation_score_"], folds)
                max_iter = min(max_iter, shrink_rounds(n_iter, evidence))
                self.params_["max_iter"] = max_iter
        trainer = self._make_trainer(train, validation, plan, strength)
        with serial_blas(is_pass=False):
            has_stopped = trainer.run(max_iter, progress)
        self.__dict__.update(trainer.fitted_attributes() | curves)
        self._note_choices({"alpha": self.alpha_})
        if not has_stopped and max_iter == self.max_iter:
            warnings.warn(
                f"Rprop was still improving after max_iter={self.max_iter} iterations. "
                "The model is usable; raise max_iter to train it further.",
                ConvergenceWarning,
                stacklevel=2,
            )

    def _evidence(self, losses: np.ndarray, folds: list[search.Fold]) -> float:
        # Outliers swell a robust loss, and would hide any gain.
        is_robust = getattr(self, "loss", "squared_error") != "squared_error"
        if is_robust or not self._stops_by_loss():
            return math.inf
        n_rows = sum(held_out.n_rows for _, held_out in folds)
        return measure_evidence(
            losses[0], losses.min(), n_rows, is_log_loss=is_classifier(self)
        )

    def _try(
        self, plan: Plan, strength: float, fold: tuple[Dataset, Dataset]
    ) -> dict[str, Any]:
        """Return the curves of a copy that is trained on a fold."""
        trial = shallow_copy(self)
        trial.n_iter_no_change *= search.PATIENCE_FACTOR
        trainer = trial._make_trainer(*fold, plan._replace(stops_early=True), strength)
        trainer.objective_stopper = EarlyStopper(self.n_iter_no_change, self.tol)
        with serial_blas(is_pass=False):
            trainer.run(self.max_iter, Progress.silent())
        return trainer.curves()

    def _make_trainer(
        self, train: Dataset, validation: Dataset | None, plan: Plan, strength: float | None
    ) -> NetworkTrainer:
        shards = self._to_shards(train)
        factors = self._class_factors(shards)
        shards.tell(NetworkShard.weigh_classes, factors)
        moments = reduce(Moments.merge, shards.ask(NetworkShard.measure_inputs))
        if plan.resumes:
            self._check_resumable(moments)
        else:
            targets = self._describe_targets(shards, is_in_memory=isinstance(train, Rows))
            self._start(moments, *targets)
        self._standardise(shards)
        return NetworkTrainer(
            self,
            self._descend(partial(_sum_gradients, shards), moments, strength),
            self._scorer(train, is_training=True),
            None
            if validation is None
            else self._validation_scorer(
                validation, factors, is_trial=strength is not None
            ),
            plan,
        )

    def _to_shards(self, data: Dataset) -> Shards[NetworkShard]:
        seed = self._seed if isinstance(data, Rows) else None
        return to_shards(data, partial(NetworkShard, pooling_seed=seed), self.n_jobs)

    def _standardise(self, shards: Shards[NetworkShard]) -> None:
        total_weight = shards.add_up(NetworkShard.total_weight)
        shards.tell(
            NetworkShard.standardise, self._network, self._network_loss(), total_weight
        )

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
        self.n_iter_, self.loss_curve_ = 0, np.empty(0)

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

    def _descend(
        self, loss_and_gradient: LossAndGradient, moments: Moments, strength: float | None
    ) -> Descent:
        """``strength`` is alpha for rows of weight 1, if a search has chosen it."""
        architecture, weight = self._network.architecture, moments.total_weight
        # Tiny data, or weights that sum to 1, must not end in a constant model.
        if strength is not None:
            self.alpha_ = strength * min(1.0, weight / moments.n_rows)
        elif is_auto(self.alpha):
            strength = 1.0 if architecture.is_linear_model else 5.0
            self.alpha_ = min(strength / max(weight, moments.n_rows), 0.01) * weight
        else:
            self.alpha_ = float(self.alpha)
        return Descent(
            loss_and_gradient,
            architecture,
            self.alpha_ / weight,
            self._rule(),
            self._checkpoint,
        )

    def _scorer(self, data: Dataset, *, is_training: bool) -> Scorer:
        rows: Any = (
            None if self._scores_by_loss() else data.for_scorer(is_training=is_training)
        )
        return lambda metric, parameters: self._apply_scorer(
            metric, {"_network": replace(self._network, parameters=parameters)}, rows
        )

    def _validation_scorer(
        self, data: Dataset, factors: np.ndarray | None, *, is_trial: bool
    ) -> Scorer:
        scorer = self._scorer(data, is_training=False)
        if not any(map(is_loss, self._metrics().values())):
            return scorer
        shards = self._to_shards(data)
        shards.tell(NetworkShard.weigh_classes, factors)
        self._standardise(shards)
        if is_trial:
            shards.tell(NetworkShard.clip_inputs, search.HELD_OUT_INPUT_LIMIT)
        return lambda metric, point: (
            _negative_loss(shards, point) if is_loss(metric) else scorer(metric, point)
        )

    def _check_stored_model(self) -> int:
        network = stored_attribute(self, "_network", Network)
        checkpoint = stored_attribute(self, "_checkpoint", Checkpoint)
        require_count(self, "_seed", 0, MAX_SEED)
        for name in ("loss_curve_", "train_score_", "validation_score_"):
            stored_attribute(self, name, np.ndarray)
        inputs, n_outputs = network.input_scaling, network.architecture.widths[-1]
        require(
            inputs.n_columns == self._check_stored_encoder(),
            "the network has another width",
        )
        require(
            len(np.unique(inputs.columns)) == len(inputs.columns), "an input is repeated"
        )
        require(
            checkpoint.parameters.shape == network.parameters.shape,
            "the optimiser's state belongs to another network",
        )
        return n_outputs


def _sum_gradients(
    shards: Shards[NetworkShard], parameters: np.ndarray
) -> tuple[float, np.ndarray]:
    total = shards.add_up(NetworkShard.loss_and_gradient, parameters)
    return float(total[0]), total[1:]


def _negative_loss(shards: Shards[NetworkShard], parameters: np.ndarray) -> float:
    loss = shards.add_up(NetworkShard.loss, parameters)
    if not math.isfinite(loss):
        raise ValueError(f"The validation loss is {loss}. Look for extreme values there.")
    return -loss
