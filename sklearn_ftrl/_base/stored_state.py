"""Checks between the attributes of a loaded estimator; each dataclass checks itself."""

from typing import Any

import numpy as np

from sklearn_ftrl._base.matrices import MAX_COLUMNS
from sklearn_ftrl._base.persistence import conforms, require
from sklearn_ftrl._linear.state import State
from sklearn_ftrl._network.descent import Checkpoint
from sklearn_ftrl._network.model import Network
from sklearn_ftrl._tables.columns import Kind
from sklearn_ftrl._tables.encoder import TableEncoder
from sklearn_ftrl._trees.forest.forest import Forest

MAX_SEED = 2**32 - 1
MAX_COUNT = 2**62
CURVES = {"loss_curve_", "train_score_", "validation_score_"}


def check_columns(model: Any) -> None:
    """Check the number and the names of the columns seen in fit."""
    _require_count(model, "n_features_in_", 1, MAX_COLUMNS)
    if hasattr(model, "feature_names_in_"):
        names = _attribute(model, "feature_names_in_", np.ndarray)
        require(
            names.shape == (model.n_features_in_,) and conforms(names.tolist(), list[str]),
            "feature_names_in_ does not name each column",
        )


def check_learner(model: Any) -> None:
    """Check a fitted estimator of any family."""
    # These modules import the base class, which imports this one.
    from sklearn_ftrl._linear.base import FTRLModel
    from sklearn_ftrl._network.learner import RpropLearner
    from sklearn_ftrl._trees.base import BaseGBDT

    check_columns(model)
    _require_count(model, "n_iter_", 0, MAX_COUNT)
    for name in vars(model).keys() & CURVES:
        curve = _attribute(model, name, np.ndarray)
        require(curve.ndim == 1 and curve.dtype == np.float64, f"{name} is not a curve")
    if isinstance(model, BaseGBDT):
        _check_trees(model)
    elif isinstance(model, FTRLModel):
        _check_ftrl(model)
    elif isinstance(model, RpropLearner):
        _check_network(model)


def _check_trees(model: Any) -> None:
    forest = _attribute(model, "_forest", Forest)
    encoder = _attribute(model, "_encoder", TableEncoder | None)
    _require_count(model, "_seed", 0, MAX_SEED)
    n_features = model.n_features_in_
    if encoder is not None:
        _check_encoder(encoder, n_features)
        n_features = len(encoder.sources)
    require(forest.n_features == n_features, "the trees read another number of features")
    require(
        _attribute(model, "n_trees_per_iteration_", int) == forest.trees_per_round
        and model.n_iter_ * forest.trees_per_round == forest.n_trees,
        "the number of trees does not match the number of rounds",
    )
    if _is_classifier(model):
        _check_classes(model, len(forest.bias))
        return
    _attribute(model, "_has_log_link", bool)
    n_outputs = len(forest.bias)
    _require_count(model, "n_outputs_", n_outputs, n_outputs)


def _check_encoder(encoder: TableEncoder, n_columns: int) -> None:
    kinds = encoder.schema.kinds
    require(
        kinds.shape == (n_columns,)
        and kinds.dtype == np.uint8
        and kinds.max() <= sum(Kind),
        "the schema does not describe each column",
    )
    for lookup in encoder.lookups:
        require(
            (lookup.keys.dtype, lookup.values.dtype) == (np.int64, np.float32),
            "a category table has the wrong dtype",
        )


def _check_ftrl(model: Any) -> None:
    state = _attribute(model, "_state", State)
    _require_count(model, "_setting", 0, state.n_settings - 1)
    _require_count(state, "seed", 0, MAX_SEED)
    _require_count(state, "n_passes", 0, MAX_COUNT)
    _require_count(state, "n_visits", 0, MAX_COUNT)
    require(state.n_features == model.n_features_in_, "the weights have another width")
    require(min(state.rule.learning_rate) > 0, "a learning rate is not positive")
    require(
        _is_classifier(model) == (state.loss in ("logistic", "softmax")),
        f"the loss {state.loss!r} belongs to another estimator",
    )
    if _is_classifier(model):
        _check_classes(model, state.n_outputs)
    # A callback's copy of a search that is still running has no candidates yet.
    if hasattr(model, "candidates_"):
        n_candidates = len(_attribute(model, "candidates_", list[dict]))
        _require_count(model, "best_index_", 0, n_candidates - 1)
        require(state.n_settings in (1, n_candidates), "the candidates lack their weights")


def _check_network(model: Any) -> None:
    network = _attribute(model, "_network", Network)
    checkpoint = _attribute(model, "_checkpoint", Checkpoint)
    _require_count(model, "_seed", 0, MAX_SEED)
    for name in CURVES:
        _attribute(model, name, np.ndarray)
    inputs, n_outputs = network.input_scaling, network.architecture.widths[-1]
    require(inputs.n_columns == model.n_features_in_, "the network has another width")
    require(len(np.unique(inputs.columns)) == len(inputs.columns), "an input is repeated")
    require(
        checkpoint.parameters.shape == network.parameters.shape,
        "the optimiser's state belongs to another network",
    )
    if _is_classifier(model):
        _check_classes(model, n_outputs)
    else:
        _require_count(model, "n_outputs_", n_outputs, n_outputs)


def _is_classifier(model: Any) -> bool:
    # Not by the tags, which read parameters that are checked only in fit.
    return hasattr(model, "predict_proba")


def _check_classes(model: Any, n_outputs: int) -> None:
    classes = _attribute(model, "classes_", np.ndarray)
    require(
        n_outputs != 2 and classes.shape == (max(2, n_outputs),),
        "classes_ does not match the number of outputs",
    )
    require((classes[1:] > classes[:-1]).all(), "classes_ is not sorted")


def _attribute(owner: Any, name: str, annotation: Any) -> Any:
    value = vars(owner)[name]
    require(conforms(value, annotation), f"{name} is not of the expected type")
    return value


def _require_count(owner: Any, name: str, least: int, most: int) -> None:
    require(least <= _attribute(owner, name, int) <= most, f"{name} is out of range")
