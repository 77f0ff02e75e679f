"""The untrained network: its scalings, and an output layer that predicts the best constant."""

from collections.abc import Iterable
from functools import reduce

import numpy as np
from scipy.special import logit

from sklearn_ftrl._base.moments import Moments
from sklearn_ftrl._base.quantiles.sketch import QuantileSketch
from sklearn_ftrl._base.rows import Rows
from sklearn_ftrl._batches.shards import Shards
from sklearn_ftrl._network.architecture import Architecture
from sklearn_ftrl._network.descent import Checkpoint, draw_parameters
from sklearn_ftrl._network.model import Network, NetworkModel
from sklearn_ftrl._network.scaling import DECILES, InputScaling, TargetScaling
from sklearn_ftrl._network.settings import NetworkSettings
from sklearn_ftrl._network.shard import NetworkShard
from sklearn_ftrl._training import Job

# Keeps the first log-odds of a class without weight finite.
MIN_PRIOR = 1e-12


def start_model(
    settings: NetworkSettings, job: Job, shards: Shards[NetworkShard], moments: Moments
) -> NetworkModel:
    if job.target.is_discrete:
        priors = _prior_scores(job, shards)
        targets = TargetScaling.identity(len(priors))
    else:
        priors = np.zeros(job.target.n_scores)
        targets = _scale_targets(settings, job, shards)
    inputs = InputScaling.from_moments(moments)
    if settings.numeric_embeddings:
        columns = inputs.numeric_columns(moments)
        inputs = inputs.made_robust(
            columns, _deciles(shards.ask(NetworkShard.sketch_inputs, columns))
        )
    widths = (len(inputs.columns), *settings.widths, len(priors))
    architecture = Architecture(widths, settings.activation, inputs.n_clipped)
    parameters = draw_parameters(
        architecture, inputs.entries_per_row, priors, job.plan.seed
    )
    checkpoint = Checkpoint(parameters, settings.rule.start(len(parameters)))
    network = Network(architecture, parameters, inputs, targets)
    return NetworkModel(network, checkpoint, job.plan.seed, np.empty(0))


def _prior_scores(job: Job, shards: Shards[NetworkShard]) -> np.ndarray:
    total_weight = shards.add_up(NetworkShard.total_weight)
    if n_classes := job.target.n_classes:
        totals = shards.add_up(NetworkShard.class_totals, n_classes)
        logs = np.log(np.maximum(totals / totals.sum(), MIN_PRIOR))
        scores = np.diff(logs) if n_classes == 2 else logs
    else:
        priors = shards.add_up(NetworkShard.label_totals) / total_weight
        scores = logit(np.clip(priors, MIN_PRIOR, 1 - MIN_PRIOR))
    if job.features.columns.has_offset:
        scores = scores - shards.add_up(NetworkShard.offset_totals) / total_weight
    return scores


def _scale_targets(
    settings: NetworkSettings, job: Job, shards: Shards[NetworkShard]
) -> TargetScaling:
    moments = reduce(Moments.merge, shards.ask(NetworkShard.measure_targets))
    scaling = TargetScaling.from_moments(moments)
    if settings.loss == "squared_error":
        return scaling
    if isinstance(job.rows, Rows):
        return scaling.made_robust(next(shards.ask(NetworkShard.target_deciles)))
    return scaling.made_robust(_deciles(shards.ask(NetworkShard.sketch_targets)))


def _deciles(by_shard: Iterable[list[QuantileSketch]]) -> list[np.ndarray]:
    by_column = zip(*by_shard, strict=True)
    return [reduce(QuantileSketch.merge, parts).quantile(DECILES) for parts in by_column]
