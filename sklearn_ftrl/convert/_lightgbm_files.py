"""LightGBM's two formats, text and JSON, as one description."""

import json
import re
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from sklearn_ftrl._base.persistence import require
from sklearn_ftrl.convert._foreign import refuse_unknown
from sklearn_ftrl.convert._groupings import Node

# What a numeric split takes for missing. Under the first, NaN counts as 0.
MISSING_TYPES = ("None", "Zero", "NaN")
# LightGBM reads values up to this size as 0.
ZERO = float(np.float32(1e-35))
VERSIONS = ("v2", "v3", "v4")
# The keys of both formats. Any other might change the predictions.
MODEL_KEYS = {
    "", "tree", "name", "version", "num_class", "num_tree_per_iteration", "label_index",
    "max_feature_idx", "objective", "average_output", "feature_names", "monotone_constraints",
    "feature_infos", "tree_sizes", "tree_info", "feature_importances", "pandas_categorical",
}  # fmt: skip
TREE_KEYS = {
    "", "tree_index", "tree_structure", "num_leaves", "num_cat", "shrinkage", "is_linear",
    "split_index", "split_feature", "split_gain", "threshold", "decision_type", "default_left",
    "missing_type", "left_child", "right_child", "leaf_index", "leaf_value", "leaf_weight",
    "leaf_count", "internal_value", "internal_weight", "internal_count", "cat_boundaries",
    "cat_threshold", "leaf_const", "num_features", "leaf_features", "leaf_coeff",
}  # fmt: skip


class Description(NamedTuple):
    """``ranges`` has each column's least and greatest value, or None if it is constant."""

    objective: str
    trees_per_round: int
    is_averaged: bool
    names: list[str]
    ranges: list[tuple[float, float] | None]
    categorical: set[int]
    pandas_categories: list[list[Any]]
    trees: list[list[Node]]
    learning_rate: float = np.nan


def read_description(content: bytes) -> Description:
    text = content.decode("utf-8-sig")
    is_json = text.lstrip().startswith("{")
    return _read_json(json.loads(text)) if is_json else _read_text(text)


def _on_number(split: Node, threshold: float, missing_type: str, default_left: Any) -> Node:
    if abs(threshold) <= ZERO:
        threshold = ZERO if threshold >= 0 else np.nextafter(-ZERO, -1)
    is_left = bool(threshold >= 0 if missing_type == "None" else default_left)
    return split._replace(
        threshold=threshold, missing_left=is_left, missing_type=missing_type
    )


def _read_text(text: str) -> Description:
    body, end, tail = text.replace("\r\n", "\n").partition("\nend of trees\n")
    is_whole = body.startswith("tree\n") and end
    require(is_whole, "it does not run from 'tree' to 'end of trees'")
    require("\nend of parameters\n" in tail, "its end is missing")
    header, *trees = (
        dict(line.partition("=")[::2] for line in part.split("\n"))
        for part in re.split(r"\nTree=\d+", body)
    )
    refuse_unknown("format version", [header["version"]], VERSIONS)
    refuse_unknown("key", header, MODEL_KEYS)
    require(len(header["tree_sizes"].split()) == len(trees), "some trees are missing")
    infos = header["feature_infos"].split(" ")
    ranges = [
        None if info == "none" else [float(x) for x in info.strip("[]").split(":")]
        for info in infos
    ]
    rate = tail.partition("[learning_rate: ")[2].partition("]")[0]
    return Description(
        header.get("objective", "custom"),
        int(header["num_tree_per_iteration"]),
        "average_output" in header,
        header["feature_names"].split(" "),
        [(min(values), max(values)) if values else None for values in ranges],
        {column for column, info in enumerate(infos) if info[0] not in "[n"},
        json.loads(tail.partition("\npandas_categorical:")[2] or "null") or [],
        [_read_text_tree(tree) for tree in trees],
        float(rate or "nan"),
    )


def _read_text_tree(tree: dict[str, str]) -> list[Node]:
    def read(name: str, kind: Any = int) -> list[Any]:
        return list(map(kind, tree[name].split()))

    refuse_unknown("key", tree, TREE_KEYS)
    refuse_unknown("decision_type", read("decision_type"), range(12))
    values = read("leaf_value", float)
    require(len(values) == int(tree["num_leaves"]), "a tree's leaves are miscounted")
    counts = read("leaf_count", float) if len(values) > 1 else [1.0]
    leaves = [Node((value,), count) for value, count in zip(values, counts, strict=True)]
    if tree.get("is_linear") == "1":
        columns, slopes = iter(read("leaf_features")), iter(read("leaf_coeff", float))
        lines = zip(leaves, read("leaf_const", float), read("num_features"), strict=True)
        leaves = [
            _with_line(leaf, intercept, [*islice(columns, size)], [*islice(slopes, size)])
            for leaf, intercept, size in lines
        ]
    if len(values) == 1:
        return leaves
    splits, n_splits = [], len(values) - 1
    starts = read("cat_boundaries") if int(tree["num_cat"]) else []
    words = np.array(read("cat_threshold") if starts else [], "<u4")
    for column, gain, threshold, flags, *children in zip(
        read("split_feature"), read("split_gain", float), read("threshold", float),
        read("decision_type"), read("left_child"), read("right_child"), strict=True,
    ):  # fmt: skip
        places = tuple(child if child >= 0 else n_splits + ~child for child in children)
        split = Node(children=places, column=column, gain=gain)
        if flags & 1:  # The threshold numbers a set, which is a run of 32-bit words.
            bits = words[starts[int(threshold)] : starts[int(threshold) + 1]].view(np.uint8)
            codes = np.flatnonzero(np.unpackbits(bits, bitorder="little"))
            splits.append(split._replace(codes=frozenset(codes.tolist())))
        else:
            missing_type = MISSING_TYPES[flags >> 2]
            splits.append(_on_number(split, threshold, missing_type, flags & 2))
    require(len(splits) == n_splits, "a tree's splits are miscounted")
    return splits + leaves


def _with_line(
    leaf: Node, intercept: float, columns: list[int], slopes: list[float]
) -> Node:
    require(len(columns) == len(slopes), "a leaf's slopes are miscounted")
    if not columns:
        return leaf._replace(value=(float(intercept),))
    value = *leaf.value, float(intercept), *map(float, slopes)
    return leaf._replace(value=value, linear_columns=tuple(map(int, columns)))


def _read_json(model: dict[str, Any]) -> Description:
    refuse_unknown("format version", [model["version"]], VERSIONS)
    refuse_unknown("key", model, MODEL_KEYS)
    refuse_unknown("key", (key for tree in model["tree_info"] for key in tree), TREE_KEYS)
    # Constant columns have no entry.
    infos = [model["feature_infos"].get(name) for name in model["feature_names"]]
    return Description(
        model.get("objective", "custom"),
        int(model["num_tree_per_iteration"]),
        bool(model["average_output"]),
        model["feature_names"],
        [info and (float(info["min_value"]), float(info["max_value"])) for info in infos],
        {column for column, info in enumerate(infos) if info and info["values"]},
        model.get("pandas_categorical") or [],
        [_read_json_tree(tree["tree_structure"]) for tree in model["tree_info"]],
    )


def _read_json_tree(root: dict[str, Any]) -> list[Node]:
    pending, nodes = [root], []
    for node in pending:
        refuse_unknown("key", node, TREE_KEYS)
        if "leaf_value" in node:
            count = float(node.get("leaf_count", 1))
            leaf = Node((float(node["leaf_value"]),), count)
            if "leaf_const" in node:
                line = (node[key] for key in ("leaf_const", "leaf_features", "leaf_coeff"))
                leaf = _with_line(leaf, *line)
            nodes.append(leaf)
            continue
        column, gain = int(node["split_feature"]), float(node["split_gain"])
        split = Node(children=(len(pending), len(pending) + 1), column=column, gain=gain)
        pending += [node["left_child"], node["right_child"]]
        refuse_unknown("decision_type", [node["decision_type"]], ("==", "<="))
        if node["decision_type"] == "==":
            codes = frozenset(map(int, str(node["threshold"]).split("||")))
            nodes.append(split._replace(codes=codes))
        else:
            threshold, missing_type = float(node["threshold"]), node["missing_type"]
            refuse_unknown("missing_type", [missing_type], MISSING_TYPES)
            nodes.append(_on_number(split, threshold, missing_type, node["default_left"]))
    return nodes
