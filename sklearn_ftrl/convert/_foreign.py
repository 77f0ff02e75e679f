"""Another library's trees, in one form, and the estimator that predicts as they do."""

import os
from collections.abc import Collection, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from sklearn_ftrl._base.history import History
from sklearn_ftrl._base.names import column_names, open_frame
from sklearn_ftrl._base.persistence import StoredModelError, require
from sklearn_ftrl._features.columns import Columns
from sklearn_ftrl._features.matrix import MatrixFeatures
from sklearn_ftrl._features.peer_input import PeerInput
from sklearn_ftrl._features.read.columns import to_level
from sklearn_ftrl._features.table import TableFeatures
from sklearn_ftrl._targets.classes import Classes, Labels
from sklearn_ftrl._targets.reals import Reals
from sklearn_ftrl._targets.target import Target
from sklearn_ftrl._training import Fitted
from sklearn_ftrl._trees.classifier import GBDTClassifier
from sklearn_ftrl._trees.estimator import BaseGBDT
from sklearn_ftrl._trees.forest.forest import Forest
from sklearn_ftrl._trees.forest.tree import Tree, replace_leaves
from sklearn_ftrl._trees.model import TreeModel
from sklearn_ftrl._trees.ranker import GBDTRanker
from sklearn_ftrl._trees.regressor import GBDTRegressor
from sklearn_ftrl.convert._groupings import Groupings, Levels, Node, Sides


class Refusal(StoredModelError):
    """The model is sound, but has no equal here."""


def refuse_unknown(what: str, found: Iterable[Any], known: Collection[Any]) -> None:
    """Refuse what a later version of the library may have added, since it may change scores."""
    for item in found:
        if item not in known:
            raise Refusal(
                f"The model has the {what} {str(item)[:80]!r}, which this release does not know, "
                "so it could predict wrongly. Upgrade sklearn_ftrl."
            )


def choose_estimator(
    objective: str, loss: str | None, role: str | None, has_softmax: bool
) -> BaseGBDT:
    """Return the unfitted estimator whose ``predict`` is like the peer's.

    ``role`` is "classifier", "regressor" or "ranker" for a wrapper, and None for a booster.
    """
    if loss is None:
        raise Refusal(
            f"The objective {objective!r} has no equal here, so the model cannot be imported."
        )
    is_classifier = role == "classifier" if role else loss == "log_loss"
    is_logistic = loss in ("log_loss", "cross_entropy")
    if (is_classifier and not is_logistic) or (has_softmax and not is_classifier):
        raise Refusal(
            f"A {role} with the objective {objective!r} has no equal here. Import its booster."
        )
    if is_classifier:
        return GBDTClassifier()
    if loss in ("lambdarank", "pairwise"):
        return GBDTRanker(loss=loss)
    return GBDTRegressor(loss="cross_entropy" if is_logistic else loss)


def choose_target(
    estimator: BaseGBDT, n_outputs: int, classes: Any = None, *, is_multilabel: bool = False
) -> Target:
    target = estimator._blank_target()
    if isinstance(target, Reals):
        return replace(target, n_columns=n_outputs)
    if not isinstance(target, Classes):
        return target
    if is_multilabel:
        return Labels(np.arange(n_outputs))
    return Classes(np.arange(max(2, n_outputs)) if classes is None else np.array(classes))


def role_of(wrapper: Any) -> str:
    return "classifier" if hasattr(wrapper, "predict_proba") else "regressor"


def build_estimator(
    blank: BaseGBDT,
    target: Target,
    columns: Columns,
    levels: dict[int, Any],
    trees: list[list[Node]],
    bias: np.ndarray,
    peer_input: PeerInput,
    *,
    learning_rate: float = np.nan,
    **conventions: Any,
) -> BaseGBDT:
    """Return the fitted estimator. Trees come round by round, each with its root first.

    ``levels`` has the `Levels` of each category column, or None if the column holds the codes
    themselves. ``conventions`` are further fields of `Forest`.
    """
    code_columns = tuple(c for c in sorted(levels) if levels[c] is None)
    for column in code_columns:  # Only the codes that splits name need to be known.
        levels[column] = {code: code for code in sorted({0} | listed_codes(trees, column))}
    level_columns = [c for c in sorted(levels) if any(k != v for k, v in levels[c].items())]
    groupings = Groupings(levels, columns.count)
    laid_out = [_lay_out(nodes, groupings) for nodes in trees]
    encoder = groupings.to_encoder(columns.names)
    width = columns.count if encoder is None else len(encoder.sources)
    forest = Forest.from_trees([*map(groupings.finish, laid_out)], bias, width, False)
    forest = replace(forest, **conventions)
    require(np.isfinite(np.append(forest.value, bias)).all(), "a leaf is not finite")
    model = TreeModel(forest, learning_rate)

    peer_input = replace(
        peer_input,
        needs_dense=forest.absent_is_missing and encoder is not None,
        code_columns=code_columns,
        level_columns=tuple(level_columns),
    )
    form: Any = MatrixFeatures if encoder is None else TableFeatures
    features = form(columns, encoder, peer_input=peer_input)
    blank.set_params(n_estimators=model.n_iter, zero_as_missing=forest.zero_as_missing)
    if target.is_discrete:
        strategy = "diagonal_hessian" if forest.value.shape[1] > 1 else "tree_per_class"
        blank.set_params(multiclass_strategy="auto" if forest.lines else strategy)
    estimator = blank._with(Fitted(features, target, model, History()))
    estimator._check_state()
    return estimator


def as_log_odds(trees: list[list[Node]]) -> list[list[Node]]:
    """Turn the two scores of a softmax over two classes into the one that we keep."""

    def subtract(node: Node, index: int) -> Node:
        if len(node.value) == 2:
            return node._replace(value=(node.value[1] - node.value[0],))
        return node._replace(value=tuple(v if index % 2 else -v for v in node.value))

    return [[subtract(node, index) for node in nodes] for index, nodes in enumerate(trees)]


def _lay_out(nodes: list[Node], groupings: Groupings) -> Tree:
    """Number the nodes so that siblings are adjacent and follow their parent."""
    pending: Sides = [(0, {})]
    rows, zeros, seen = [], (0.0,) * max(len(node.value) for node in nodes), set()
    for index, reachable in pending:
        require(0 <= index < len(nodes) and index not in seen, "a tree's links are broken")
        seen.add(index)
        node = nodes[index]
        if not node.children:
            rows.append((0, -1, 0.0, False, 0.0, node.value, node.weight))
            continue
        feature, threshold, sides = groupings.place(node, reachable)
        left = len(pending)
        rows.append((left, feature, threshold, node.missing_left, node.gain, zeros, 0.0))
        pending += sides
    types = (np.int32, np.int32, float, bool, float, float, float)
    tree = Tree(*map(np.array, zip(*rows, strict=True), types))
    has_weights = ((tree.weight >= 0) & (tree.weight < np.inf)).all()
    require(has_weights, "a leaf has no valid weight")
    tree = tree._replace(weight=tree.sum_leaves(tree.weight))
    return replace_leaves(tree, tree.value, None)


def read_source(source: Any) -> bytes:
    """Return the contents of a file, given its path."""
    if not isinstance(source, str | os.PathLike):
        raise TypeError(
            f"model must be an estimator, a booster or a path, got {type(source).__name__}."
        )
    return Path(source).read_bytes()


def check_sample(X: Any) -> None:
    frame = open_frame(X)
    if X is not None and (frame is None or not frame.implementation.is_pandas_like()):
        raise TypeError("X must be a pandas frame with the columns and dtypes of training.")


def category_levels(X: Any) -> dict[int, Levels]:
    """Return the levels of each category column in a frame from training, if there is one."""
    dtypes = () if X is None else enumerate(X.dtypes)
    return {at: by_code(d.categories) for at, d in dtypes if hasattr(d, "categories")}


def choose_columns(blank: BaseGBDT, count: int, stored: list[str], X: Any) -> Columns:
    """Prefer the names of a frame from training, if they agree with any that the model stores."""
    owner = type(blank).__name__
    if X is None:
        return Columns(owner, count, tuple(stored) or None)
    if X.shape[1] != count:
        raise Refusal(f"X has {X.shape[1]} features, but the model is expecting {count}.")
    names = column_names(open_frame(X)) or ()
    ours = [name.replace(" ", "_") for name in names]
    theirs = [name.replace(" ", "_") for name in stored]
    if any(a != b and a in theirs for a, b in zip(ours, theirs, strict=False)):
        raise Refusal(f"X must have its columns in the order of training: {stored}.")
    return Columns(owner, count, names if any(names) else None)


def by_code(categories: Any) -> Levels:
    levels = (to_level(category)[0] for category in categories)
    return {code: level for code, level in enumerate(levels) if level is not None}


def listed_codes(trees: list[list[Node]], column: int) -> set[int]:
    """Return the codes that a column's splits name."""
    sets = {n.codes for nodes in trees for n in nodes if n.column == column and n.codes}
    return set().union(*sets)
