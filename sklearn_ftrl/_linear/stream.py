"""Learning from the batches of `partial_fit`, the same however the stream is cut into them."""

from contextlib import ExitStack
from dataclasses import replace
from functools import partial, reduce
from itertools import pairwise

import numpy as np
import scipy.sparse as sp

from sklearn_ftrl._base.history import History
from sklearn_ftrl._base.parameters import draw_seed
from sklearn_ftrl._base.rows import Rows
from sklearn_ftrl._features.features import Features
from sklearn_ftrl._features.reader import Given, Reader, warn_about
from sklearn_ftrl._features.table import TableFeatures
from sklearn_ftrl._fit import refuse_class_weight
from sklearn_ftrl._linear import waking
from sklearn_ftrl._linear.auto_scaling import fit_scaler
from sklearn_ftrl._linear.first_rows import (
    N_FIRST_ROWS,
    FirstRows,
    count_deciding,
    head,
    join,
)
from sklearn_ftrl._linear.model import Candidates, LinearModel
from sklearn_ftrl._linear.settings import LinearSettings
from sklearn_ftrl._linear.start import FirstRowsSummary
from sklearn_ftrl._linear.state import State
from sklearn_ftrl._linear.stream_tables import decide_again, encode_table
from sklearn_ftrl._linear.train import new_state
from sklearn_ftrl._linear.updates import (
    Options,
    PassLoss,
    learn_pass,
    progressive_loss,
    recent_loss,
)
from sklearn_ftrl._linear.visits import InOrder, count_work
from sklearn_ftrl._targets.target import Target
from sklearn_ftrl._training import Fitted

# This many entries and lanes are applied in one call that cannot be interrupted, in well under
# a second. A larger batch is learned on a copy of the state.
IN_PLACE_WORK = 2**26


def learn_batch(
    settings: LinearSettings, target: Target, given: Given, earlier: Fitted | None
) -> Fitted:
    """Check a batch, and then apply all of it or none. ``target`` has any declared classes."""
    model = earlier and replace(earlier.model)
    if earlier is None:
        reader, rows = Reader.start(settings.columns, target, given, is_stream=True)
    else:
        has_offset = given.offset is not None
        reader = Reader(earlier.features, earlier.target)
        reader = reader.resume(settings.columns, settings.target, has_offset=has_offset)
        reader, model = decide_again(settings, reader.admit(given.X), model, given)
        rows = reader.read(given, may_be_empty=True)
    refuse_class_weight(settings, reader.target)
    features, target = reader
    options, numbers = settings.options(target, None), None
    if isinstance(features, TableFeatures):
        features, model, rows, numbers = encode_table(
            settings, reader, model, warn_about(rows)
        )
    features, model, loss = _learn_in_runs(
        settings, Reader(features, target), model, rows, options
    )
    model.first_numbers = numbers if model.first_rows else None
    model.n_samples_seen += rows.n_rows
    history = earlier.history if earlier else History()
    fitted = review(settings, Fitted(features, target, model, history))
    if loss.weight > 0:
        model.last_batch_loss = float(loss.by_setting[model.setting])
    return fitted


def review(settings: LinearSettings, fitted: Fitted) -> Fitted:
    """After some rows: let a grid's best candidate predict, and look for divergence."""
    features, _, model, history = fitted
    _rank_candidates(settings, model)
    loss, owner = progressive_loss(model.state), features.columns.owner
    model.warn_of_divergence(loss, model.setting, owner)
    chosen = {"learning_rate": model.learning_rate, "scale": settings.scales}
    choices = settings.automatic(chosen)
    is_known = all(history.choices.get(name) == value for name, value in choices.items())
    return fitted if is_known else fitted._replace(history=history.with_choices(choices))


def _rank_candidates(settings: LinearSettings, model: LinearModel) -> None:
    if settings.is_grid and model.holds_all_candidates:
        model.candidates = Candidates(model.state.rule, -recent_loss(model.state))
        model.setting = model.candidates.best


def _learn_in_runs(
    settings: LinearSettings,
    reader: Reader,
    model: LinearModel | None,
    rows: Rows,
    options: Options,
) -> tuple[Features, LinearModel, PassLoss]:
    """Learn a batch, pausing at each row that gives a column which has woken up a new scale."""
    if not waking.n_watched(reader.features, scales=settings.scales):
        return _learn(settings, reader, model, rows, options)
    features, target = reader
    losses = []
    if model is None or model.first_rows or not model.state.n_visits:
        n_left = N_FIRST_ROWS - (
            len(model.first_rows.y) if model and model.first_rows else 0
        )
        counted = np.flatnonzero(rows.with_weights().weights)  # type: ignore[arg-type]
        if not settings.scales or len(counted) <= n_left:
            return _learn(settings, reader, model, rows, options)
        # The first rows show which columns are asleep. A failure must not leave them learned.
        model, stop = model and replace(model, state=model.state.copy()), counted[n_left]
        features, model, loss = _learn(
            settings, reader, model, rows.take(slice(stop)), options
        )
        rows, losses = rows.take(slice(stop, None)), [loss]
        _rank_candidates(settings, model)
    if model.asleep is None:
        model.asleep = waking.find_unlearned(features, model.state)
    if events := waking.find_events(features, model.asleep, rows):
        model.state = model.resume(settings).copy()
    divisors: dict[int, float] = {}
    for start, stop in pairwise(sorted({0, *events, len(rows.y)})):
        divisors |= (changed := events.get(start, {}))
        model.state.forget(np.array(list(changed), np.intp))
        run = waking.divide(rows.take(slice(start, stop)), divisors) if events else rows
        features, model, loss = _learn(
            settings, Reader(features, target), model, run, options
        )
        losses.append(loss)
    return waking.rescale(features, divisors), model, reduce(PassLoss.merge, losses)


def _learn(
    settings: LinearSettings,
    reader: Reader,
    model: LinearModel | None,
    rows: Rows,
    options: Options,
) -> tuple[Features, LinearModel, PassLoss]:
    features, resumed = reader.features, model.resume(settings) if model else None
    if model and resumed and resumed.rule != model.state.rule:
        model.first_rows = None  # They were learned under another rule.
    is_new, block_rows = resumed is None or not resumed.n_visits, None
    if settings.scales and (is_new or (model and model.first_rows)):
        return _learn_first_rows(settings, reader, model, resumed, rows, options)
    if model is None or resumed is None or is_new:
        features = replace(features, scaler=None)
        summary = FirstRowsSummary.of(InOrder(rows), options.class_factors)
        seed = _seed(settings, model)
        state = new_state(settings, reader.target, summary, features.width, seed)
    elif (
        resumed.can_learn_in_place
        and count_work(rows.X, resumed.cells.shape[2]) <= IN_PLACE_WORK
    ):
        # Ctrl-C cannot take these updates back, so their rule and counters must be in the very
        # state that the estimator holds.
        state, block_rows = model.state, len(rows.y)
        state.__dict__ = resumed.__dict__
    else:
        state = resumed.copy()
    loss = _learn_rows(features, state, rows, options, block_rows)
    model = model or LinearModel(state)
    model.state = state
    return features, model, loss


def _seed(settings: LinearSettings, model: LinearModel | None) -> int:
    return model.seed if model else draw_seed(settings.given["random_state"])


def _learn_rows(
    features: Features,
    state: State,
    rows: Rows,
    options: Options,
    block_rows: int | None = None,
) -> PassLoss:
    scaled = features.encode_rows(rows) if features.scaler else rows
    return learn_pass(state, InOrder(scaled), options, is_fresh=True, block_rows=block_rows)


def _learn_first_rows(
    settings: LinearSettings,
    reader: Reader,
    model: LinearModel | None,
    resumed: State | None,
    rows: Rows,
    options: Options,
) -> tuple[Features, LinearModel, PassLoss]:
    """Learn a batch, after choosing the start again if the stream has doubled in length."""
    features, width = reader.features, reader.features.width
    first = model and model.first_rows
    earlier = first.to_rows(width) if first else head(rows, 0)
    so_far = join(earlier, head(rows, N_FIRST_ROWS - earlier.n_rows))
    n_deciding, learned = count_deciding(so_far.n_rows), _filled(features, earlier)
    begin = None
    if resumed is None or n_deciding != count_deciding(earlier.n_rows):
        features, summary = _decide(settings, features, head(so_far, n_deciding), options)
        seed = _seed(settings, model)
        begin = partial(new_state, settings, reader.target, summary, seed=seed)
    with ExitStack() as undo:
        # A short batch must not pay for a copy of all the columns.
        if model and resumed is model.state and resumed.can_learn_in_place:
            state = resumed
            undo.enter_context(state.undone_on_error(learned, _filled(features, rows)))
            if begin:
                state.restart(begin(n_features=1), learned)
        else:
            state = begin(n_features=width) if begin else resumed.copy()  # type: ignore[union-attr]
        if begin and earlier.n_rows:
            _learn_rows(features, state, earlier, options)
        loss = _learn_rows(features, state, rows, options)
    model = model or LinearModel(state)
    model.state = state
    model.first_rows = FirstRows.of(so_far) if 0 < n_deciding < N_FIRST_ROWS else None
    if n_deciding == N_FIRST_ROWS:
        model.asleep = waking.find_constant(features, so_far)
    return features, model, loss


def _decide(
    settings: LinearSettings, features: Features, rows: Rows, options: Options
) -> tuple[Features, FirstRowsSummary]:
    """Return the scaling that a stream's first rows choose, and what they say of the start."""
    if features.encoder is None:  # An encoder has scaled a table's numbers already.
        scaler = fit_scaler(rows, features.width, may_centre=settings.fit_intercept)
        features = replace(features, scaler=scaler)
    scaled = features.encode_rows(rows) if features.scaler else rows
    return features, FirstRowsSummary.of_stream(scaled, options.class_factors)


def _filled(features: Features, rows: Rows) -> np.ndarray:
    """Return the features that some rows may update: their own, and any that centring fills."""
    columns = rows.X.indices if sp.issparse(rows.X) else np.arange(features.width)
    return np.append(columns, features.scaler.columns) if features.scaler else columns
