"""Training a network: by Rprop on gradients that are summed over shards, or by Adam."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from sklearn_ftrl._base.cross_validation import CrossValidation
from sklearn_ftrl._base.metrics import is_loss
from sklearn_ftrl._base.moments import Moments
from sklearn_ftrl._base.progress import Progress
from sklearn_ftrl._base.rows import Dataset, Rows
from sklearn_ftrl._base.threads import count_threads
from sklearn_ftrl._base.trainer import EarlyStopper, Trainer
from sklearn_ftrl._base.warning import warn
from sklearn_ftrl._batches.batches import to_shards
from sklearn_ftrl._batches.shards import Shards
from sklearn_ftrl._network import search
from sklearn_ftrl._network.adam import AdamDescent
from sklearn_ftrl._network.blas import serial_blas
from sklearn_ftrl._network.descent import Descent
from sklearn_ftrl._network.model import Network, NetworkModel
from sklearn_ftrl._network.passes import NetworkLoss
from sklearn_ftrl._network.scaling import InputScaling
from sklearn_ftrl._network.settings import NetworkSettings
from sklearn_ftrl._network.shard import NetworkShard
from sklearn_ftrl._network.start import start_model
from sklearn_ftrl._network.trainer import NetworkTrainer, Scorer
from sklearn_ftrl._targets.classes import Classes, Labels
from sklearn_ftrl._training import Fitted, Folds, Job, Trial

# In units of the target's spread.
AUTO_HUBER_DELTA = 0.5


def train(
    settings: NetworkSettings, job: Job, found: search.Choice | None = None
) -> Fitted:
    """Descend until the scores stall, with any penalty and length that a trial has ``found``."""
    max_iter = found.n_iter if found else settings.max_iter
    trainer = _make_trainer(settings, job, found.strength if found else None)
    with serial_blas(is_pass=False):
        has_stopped = trainer.run(
            max_iter, job.progress, job.fitted, deadline=settings.deadline
        )
    if is_capped := not has_stopped and max_iter == settings.max_iter:
        warn(
            f"{settings.given['solver'].title()} was still improving after max_iter={max_iter} "
            "iterations. The model is usable; raise max_iter to train it further.",
            ConvergenceWarning,
        )
    model, history = (
        trainer.kept_model(),
        replace(trainer.history(), cap="rounds" * is_capped),
    )
    chosen: dict[str, Any] = {"alpha": model.alpha}
    scales = model.network.target_scaling.scales
    chosen["hidden_layer_sizes"] = list(settings.widths)
    # With several outputs each has its own threshold, which no one number can set.
    if settings.loss == "huber" and len(scales) == 1:
        chosen["huber_delta"] = AUTO_HUBER_DELTA * float(scales[0])
    if found:
        tried = found.history
        history = replace(history, validation=tried.validation, held_out=tried.held_out)
        history = history.with_choices({"max_iter": max_iter})
    return job.fitted(model, history.with_choices(settings.automatic(chosen)))


def run_trial(settings: NetworkSettings, folds: Folds, whole: Callable[[], Job]) -> Trial:
    """Choose the penalty and the number of iterations on the folds' held-out rows."""
    if not (jobs := folds()):
        return partial(train, settings)
    if settings.is_adam:
        return partial(train, settings, found=try_adam(settings, jobs)[0])
    found = search.choose(partial(_cross_validate, settings, jobs))
    found = found._replace(n_iter=min(settings.max_iter, found.n_iter))
    return partial(train, settings, found=found)


def try_adam(
    settings: NetworkSettings, jobs: list[Job]
) -> tuple[search.Choice, list[NetworkModel]]:
    """Choose the length alone, since dropout stands for a penalty. Return the folds' models too."""
    folds = [_make_trainer(settings, job, 0.0) for job in jobs]
    trails = [{0: fold.kept_model().network.parameters} for fold in folds]
    for fold, trail in zip(folds, trails, strict=True):
        fold.trail = trail

    def forget_before(best: int) -> None:
        for trail in trails:
            for n_iter in range(best):
                trail.pop(n_iter, None)

    trial = CrossValidation(
        folds, is_by_time=jobs[0].plan.split == "last", alongside=forget_before,
        n_threads=1 if settings.metrics.scorers else min(len(jobs), count_threads(settings.n_jobs)),
        rounds_per_meeting=1,
    )  # fmt: skip
    with serial_blas(is_pass=False):
        trial.run(
            settings.max_iter, Progress.silent(), jobs[0].fitted, deadline=settings.deadline
        )
    best = trial.stopper.best_round
    models = [
        fold.kept_model().at(trail[best]) for fold, trail in zip(folds, trails, strict=True)
    ]
    return search.Choice(0.0, max(1, best), trial.history()), models


def _cross_validate(settings: NetworkSettings, jobs: list[Job], strength: float) -> Trainer:
    folds = [_make_trainer(settings, job, strength) for job in jobs]
    for fold in folds:
        fold.objective_stopper = EarlyStopper(settings.n_iter_no_change, settings.tol)
    with serial_blas(is_pass=False):
        trial = CrossValidation(folds, is_by_time=jobs[0].plan.split == "last")
        trial.run(settings.max_iter, Progress.silent(), jobs[0].fitted)
    return trial


def _make_trainer(
    settings: NetworkSettings, job: Job, strength: float | None
) -> NetworkTrainer:
    """``strength`` is alpha for rows of weight 1, if a trial tries it or has chosen it."""
    if settings.is_adam and not isinstance(job.rows, Rows):
        raise ValueError(
            "solver='adam' draws its steps from all the rows, so it needs them in memory. Use fit, "
            "or solver='rprop'."
        )
    shards, target, factors = _to_shards(settings, job, job.rows), job.target, None
    if isinstance(target, Classes) and target.n_classes:
        totals = shards.add_up(NetworkShard.class_totals, target.n_classes)
        factors = target.weigh(settings.class_weight, totals)
    shards.tell(NetworkShard.weigh_classes, factors)
    moments = reduce(Moments.merge, shards.ask(NetworkShard.measure_inputs))
    if job.plan.earlier:
        _check_resumable(settings, (model := job.plan.earlier.model).network, moments)
    else:
        model = start_model(settings, job, shards, moments)
    network = model.network
    model = replace(model, alpha=_choose_alpha(settings, network, moments, strength))
    _standardise(settings, job, shards, network)
    descent = _make_descent(settings, shards, model, model.alpha / moments.total_weight)
    score_train, score_held_out = _scorer(settings, job, model, job.rows, None), None
    if job.held_out is not None:
        held_out = None
        if settings.metrics.has_loss:
            held_out = _to_shards(settings, job, job.held_out)
            held_out.tell(NetworkShard.weigh_classes, factors)
            _standardise(settings, job, held_out, network)
            if strength is not None:
                held_out.tell(NetworkShard.clip_inputs, search.HELD_OUT_INPUT_LIMIT)
        score_held_out = _scorer(settings, job, model, job.held_out, held_out)
    return NetworkTrainer(job.rounds(settings), model, descent, score_train, score_held_out)


def _make_descent(
    settings: NetworkSettings,
    shards: Shards[NetworkShard],
    model: NetworkModel,
    penalty: float,
) -> Descent | AdamDescent:
    if settings.is_adam:
        return AdamDescent(*next(shards.ask(NetworkShard.release_batches)), penalty, model)
    gradients, architecture = partial(_sum_gradients, shards), model.network.architecture
    return Descent(gradients, architecture, penalty, settings.rule, model.checkpoint)


def _to_shards(settings: NetworkSettings, job: Job, data: Dataset) -> Shards[NetworkShard]:
    seed = job.plan.seed if isinstance(data, Rows) else None
    return to_shards(data, partial(NetworkShard, pooling_seed=seed), settings.n_jobs)


def _standardise(
    settings: NetworkSettings, job: Job, shards: Shards[NetworkShard], network: Network
) -> None:
    scales = network.target_scaling.scales
    if job.target.is_discrete:
        name = "label_loss" if isinstance(job.target, Labels) else "log_loss"
        loss = NetworkLoss(name, np.zeros(1))
    elif settings.loss != "huber":
        loss = NetworkLoss(settings.loss, np.full_like(scales, settings.quantile))
    elif settings.huber_delta is None:
        loss = NetworkLoss("huber", np.full_like(scales, AUTO_HUBER_DELTA))
    else:
        loss = NetworkLoss("huber", settings.huber_delta / scales)
    total_weight = shards.add_up(NetworkShard.total_weight)
    shards.tell(NetworkShard.standardise, network, loss, total_weight)


def _choose_alpha(
    settings: NetworkSettings, network: Network, moments: Moments, strength: float | None
) -> float:
    # Tiny data, or weights that sum to 1, must not end in a constant model.
    weight = moments.total_weight
    if strength is not None:
        return strength * min(1.0, weight / moments.n_rows)
    if settings.alpha is not None or settings.is_adam:
        return settings.alpha or 0.0
    strength = 1.0 if network.architecture.is_linear_model else 5.0
    return min(strength / max(weight, moments.n_rows), 0.01) * weight


def _check_resumable(settings: NetworkSettings, network: Network, moments: Moments) -> None:
    fitted = network.architecture.widths[1:-1], network.architecture.activation
    if fitted != (settings.widths, settings.activation):
        raise ValueError(
            f"warm_start cannot change hidden_layer_sizes or activation from {fitted}. "
            "Set warm_start=False to train a new network."
        )
    scaling = InputScaling.from_moments(moments)
    n_embedded = network.architecture.n_embedded
    if len(scaling.numeric_columns(moments)) and settings.numeric_embeddings != (
        n_embedded > 0
    ):
        raise ValueError(
            "warm_start cannot change numeric_embeddings. Set warm_start=False to start anew."
        )
    varying = scaling.columns
    ignored = varying[network.input_scaling.input_of_column[varying] < 0]
    if len(ignored):
        warn(
            f"{len(ignored)} columns, such as {ignored[:3].tolist()}, were constant in the first "
            "fit and stay ignored. Set warm_start=False to use them."
        )


def _scorer(
    settings: NetworkSettings,
    job: Job,
    model: NetworkModel,
    data: Dataset,
    shards: Shards[NetworkShard] | None,
) -> Scorer:
    """The loss comes from the shards, and any other metric from rows in memory."""
    is_training = data is job.rows
    rows: Any = settings.metrics.scorers and data.for_scorer(is_training=is_training)

    def score(metric: Any, parameters: np.ndarray) -> float:
        if shards is None or not is_loss(metric):
            return job.score(metric, model.at(parameters), rows)
        if not math.isfinite(loss := shards.add_up(NetworkShard.loss, parameters)):
            raise ValueError(f"The validation loss is {loss}. Look for extreme values.")
        return -loss

    return score


def _sum_gradients(
    shards: Shards[NetworkShard], parameters: np.ndarray
) -> tuple[float, np.ndarray]:
    total = shards.add_up(NetworkShard.loss_and_gradient, parameters)
    return float(total[0]), total[1:]
