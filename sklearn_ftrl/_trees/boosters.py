"""From a job's rows to a booster: resolving "auto" and placing the rows in shards."""

from functools import partial

from sklearn_ftrl._base.memory import require_memory
from sklearn_ftrl._base.rows import Dataset, Rows
from sklearn_ftrl._base.threads import count_threads
from sklearn_ftrl._batches.batches import Batches, to_shards
from sklearn_ftrl._targets.classes import Classes, Labels
from sklearn_ftrl._targets.target import Target
from sklearn_ftrl._training import Job
from sklearn_ftrl._trees import defaults, outputs
from sklearn_ftrl._trees.boosting.booster import Booster
from sklearn_ftrl._trees.boosting.options import TreeOptions
from sklearn_ftrl._trees.boosting.training_set import TrainingSet, choose_weighting
from sklearn_ftrl._trees.boosting.tree_shard import TreeShard
from sklearn_ftrl._trees.boosting.windows import Windows
from sklearn_ftrl._trees.linear_features import fit_lines
from sklearn_ftrl._trees.losses.base import Loss
from sklearn_ftrl._trees.losses.linear_leaves import LinearLeaves
from sklearn_ftrl._trees.losses.survival import CoxLoss
from sklearn_ftrl._trees.model import TreeModel
from sklearn_ftrl._trees.parameters import make_options, parameters_of_model
from sklearn_ftrl._trees.settings import TreeSettings

# With fewer, nearly every step is serial, and waking threads for the rest only costs.
MIN_VALUES_FOR_THREADS = 100_000
# At the peak of a fit: for a column, even an empty one, and for each score of each row.
BYTES_PER_COLUMN, BYTES_PER_SCORE = 60, 16
# The learning rate of the short fit that picks crosses.
PILOT_RATE = 0.25


def make_booster(
    settings: TreeSettings, job: Job, model: int | None, n_threads: int | None = None
) -> Booster:
    """Return the booster of one of ``n_models``, or (None) of the pilot fit that picks crosses.

    ``n_threads`` is its share, if others run beside it.
    """
    loss, earlier = settings.make_loss(job.target), job.plan.earlier
    constraints = settings.constraints(job.features.columns)
    _require_room(job.rows, job.features.width, loss.n_outputs)
    n_targets = loss.n_outputs
    if lines := fit_lines(settings.given, job):
        loss = LinearLeaves(loss, lines)
    train = job.rows.map(loss.prepare)
    validation = job.held_out and job.held_out.map(loss.prepare)
    factors = None
    if loss.n_outputs > 1 and loss.can_scale_outputs:
        factors = outputs.find_output_factors(train)
    if factors is not None:
        scale = partial(outputs.scale_outputs, factors)
        train, validation = train.map(scale), validation and validation.map(scale)
    n_threads = n_threads or _count_threads(train, settings.n_jobs)
    n_jobs = n_threads if isinstance(train, Rows) else settings.n_jobs
    held_out = None
    if validation is not None:
        held_out = to_shards(validation, partial(TreeShard, is_held_out=True), n_jobs)
    training = _make_training_set(settings, job.target, train, n_targets, n_jobs)
    loss.calibrate(training)
    options = _choose_options(settings, job, training, loss, model)
    options = constraints.impose(options, job.features.encoder, loss.n_outputs)
    if earlier:
        _check_resumable(earlier.model, options, loss)
    booster = Booster(
        training, loss, options, seed=job.plan.seed + (model or 0), n_threads=n_threads,
        validation=held_out, start=earlier.model.forest if earlier else None,
        output_factors=factors,
    )  # fmt: skip
    if options.refresh_bins is None and not isinstance(training, Windows):
        training.shards.tell(TreeShard.forget_values)
    return booster


def _choose_options(
    settings: TreeSettings, job: Job, training: TrainingSet, loss: Loss, model: int | None
) -> TreeOptions:
    target = job.target
    shape = defaults.Shape(
        job.plan.rows.n_rows,
        job.features.width,
        target.n_classes,
        has_labels=isinstance(target, Labels),
    )
    automatic = defaults.choose_defaults(
        shape,
        loss,
        chooses_rounds=settings.chooses_rounds,
        hessian_scale=defaults.hessian_scale(training, loss),
        model=model or 0,
        rate_factor=settings.rate_factor,
    )
    given = parameters_of_model(settings.given, model or 0)
    if model is None:
        given["learning_rate"] = PILOT_RATE
    return make_options(given, automatic, loss)


def _count_threads(train: Dataset, n_jobs: int | None) -> int:
    """Return the number of threads for this process."""
    # Beside workers it only scans histograms, and idle threads would spin.
    is_remote = isinstance(train, Batches) and not train.source.is_local
    is_small = isinstance(train, Rows) and train.X.size < MIN_VALUES_FOR_THREADS
    return 1 if is_remote or (is_small and n_jobs is None) else count_threads(n_jobs)


def _make_training_set(
    settings: TreeSettings,
    target: Target,
    train: Dataset,
    n_outputs: int,
    n_jobs: int | None,
) -> TrainingSet:
    classes = target.classes if isinstance(target, Classes) and target.n_classes else None
    n_targets = n_outputs if classes is None else 1
    if isinstance(train, Batches) and train.source.window_rows:
        window = train.source, min(train.source.window_rows, train.n_rows)
        n_threads = count_threads(n_jobs)
        return Windows(*window, n_threads, n_targets, classes, settings.class_weight)
    shards = to_shards(train, TreeShard, n_jobs)
    weighting = choose_weighting(shards, classes, settings.class_weight)
    return TrainingSet(shards, weighting, n_targets, is_in_memory=isinstance(train, Rows))


def _check_resumable(earlier: TreeModel, options: TreeOptions, loss: Loss) -> None:
    forest, baseline = earlier.forest, earlier.baseline
    if forest.absent_is_missing:
        raise ValueError(
            "warm_start cannot continue a model from XGBoost, whose absent entries are "
            "missing. Pass its raw scores as the offset of a new model."
        )
    changes = {
        "multiclass_strategy": options.leaf_width(loss.n_outputs) != forest.value.shape[1],
        "zero_as_missing": options.zero_as_missing != forest.zero_as_missing,
        "the loss": baseline
        and isinstance(loss.of_scores, CoxLoss) != bool(len(baseline.times)),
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
