"""From the state of each earlier format to that of the next. Files and pickles both pass here."""

from dataclasses import replace
from typing import Any

import numpy as np

from sklearn_ftrl._base.history import History
from sklearn_ftrl._base.metrics import Metrics
from sklearn_ftrl._base.persistence import MIGRATIONS, require
from sklearn_ftrl._estimator import Classifier, Estimator, Regressor
from sklearn_ftrl._features.columns import Columns
from sklearn_ftrl._features.features import Features
from sklearn_ftrl._features.hashed import HashedFeatures
from sklearn_ftrl._features.hashing.field_hasher import FieldHasher
from sklearn_ftrl._features.matrix import MatrixFeatures
from sklearn_ftrl._features.peer_input import PeerInput
from sklearn_ftrl._features.table import TableFeatures
from sklearn_ftrl._linear.estimator import BaseFTRL
from sklearn_ftrl._linear.model import Candidates, LinearModel
from sklearn_ftrl._linear.settings import GRID_PARAMETERS
from sklearn_ftrl._network.model import NetworkModel
from sklearn_ftrl._targets.classes import Classes, Labels
from sklearn_ftrl._targets.reals import Reals
from sklearn_ftrl._targets.target import Target
from sklearn_ftrl._training import Fitted
from sklearn_ftrl._trees.estimator import BaseGBDT
from sklearn_ftrl._trees.model import TreeModel

State = dict[str, Any]

# What a hasher did before it had these parameters, so that its hashes stay the same.
EARLIER_HASHER = {"text_features": None, "date_features": None, "ids_as_text": False}


def register_migrations() -> None:
    # Format 2 added only attributes and fields, whose defaults describe the models of format 1.
    MIGRATIONS.update({1: lambda cls, state: state, 2: _to_format_3})


def _to_format_3(cls: type, state: State) -> State:
    """Gather an estimator's loose attributes into its features, target, model and history."""
    if issubclass(cls, FieldHasher):
        return EARLIER_HASHER | state
    if not issubclass(cls, Estimator):
        return state
    if "n_iter_" not in state:  # A stream may have declared its classes and nothing else.
        is_declared = "classes_" in state
        return {"_target": _take_target(cls, state)} | state if is_declared else state
    features, target = _take_features(cls, state), _take_target(cls, state)
    fitted = Fitted(features, target, _take_model(cls, state), _take_history(state))
    return state | fitted.attributes()


def _take_features(cls: type, state: State) -> Features:
    names = state.pop("feature_names_in_", None)
    columns = Columns(
        cls.__name__,
        state.pop("n_features_in_"),
        None if names is None else tuple(names.tolist()),
        state.pop("_column_labels", None),
        has_offset=state.pop("_has_offset", False),
    )
    state.pop("_schema", None)
    encoder, scheme = state.pop("_encoder", None), state.pop("_fields", None)
    means, is_trees = state.pop("_column_means", None), issubclass(cls, BaseGBDT)
    is_lightgbm = state.pop("_underscores_spaces", False)
    peer_input = PeerInput(underscores_spaces=True) if is_lightgbm else None
    if encoder is not None and is_trees and state["_forest"].absent_is_missing:
        peer_input = PeerInput(needs_dense=True)
    common = columns, encoder, state.pop("_scaling", None), peer_input
    if scheme is not None:
        return HashedFeatures(*common, scheme=scheme)
    if encoder is not None:
        return TableFeatures(*common)
    return MatrixFeatures(*common, needs_finite=not is_trees, means=means)


def _take_target(cls: Any, state: State) -> Target:
    if issubclass(cls, Classifier):
        classes, dtype = state.pop("classes_"), state.pop("_label_dtype", None)
        is_labels = state.pop("_is_multilabel", False)
        return Labels(classes, dtype) if is_labels else Classes(classes)
    if not issubclass(cls, Regressor):
        return cls._target_class()
    if issubclass(cls, BaseFTRL):
        is_poisson = state["_state"].loss == "poisson"
        return Reals("log" if is_poisson else "identity", is_single=True)
    quantiles, n_outputs = state.pop("_quantiles", ()), state.pop("n_outputs_")
    link = "log" if state.pop("_has_log_link", False) else "identity"
    return Reals(link, quantiles=quantiles, n_columns=1 if quantiles else n_outputs)


def _take_model(cls: type, state: State) -> Any:
    n_iter, model = state.pop("n_iter_"), None
    if issubclass(cls, BaseFTRL):
        return _take_linear_model(state, n_iter)
    if issubclass(cls, BaseGBDT):
        del state["n_trees_per_iteration_"]
        required = map(state.pop, ("_forest", "learning_rate_", "_seed"))
        optional = ("_gappy_features", "_intervals", "_baseline")
        model = TreeModel(*required, *(state.pop(name, None) for name in optional))
    names = ("_network", "_checkpoint", "_seed", "loss_curve_", "alpha_")
    taken = model or NetworkModel(*map(state.pop, names))
    require(taken.n_iter == n_iter, "the model does not match its number of rounds")
    return taken


def _take_linear_model(state: State, n_iter: int) -> LinearModel:
    weights, candidates = state.pop("_state"), None
    if "candidates_" in state:
        listed = state.pop("candidates_")
        rates, l1, l2 = (tuple(one[name] for one in listed) for name in GRID_PARAMETERS)
        rule = replace(weights.rule, learning_rate=rates, l1=l1, l2=l2)
        candidates = Candidates(rule, state.pop("candidate_scores_"))
        del state["best_index_"], state["best_params_"]
    return LinearModel(
        weights,
        state.pop("_setting"),
        n_iter,
        state.pop("_n_samples_seen", weights.n_visits),  # Format 1 counted only visits.
        state.pop("_first_rows", None),
        state.pop("_last_batch_loss", None),
        candidates,
    )


def _take_history(state: State) -> History:
    is_listed = "train_scores_" in state
    name = next(iter(Metrics.of(state.get("scoring", "loss")).by_name))
    curves = []
    for rows in ("train", "validation"):
        first = state.pop(f"{rows}_score_", np.empty(0))
        curves.append(state.pop(f"{rows}_scores_", {name: first}))
    return History(state.pop("params_", {}), curves[0], curves[1], is_listed)
