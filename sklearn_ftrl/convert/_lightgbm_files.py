"""LightGBM's two formats, text and JSON, as one description."""

import json
from typing import Any, NamedTuple

import numpy as np

from sklearn_ftrl._base.persistence import require
from sklearn_ftrl.convert._foreign import Node, Refusal

# What a numeric split takes for missing. Under the first, NaN counts as 0.
MISSING_TYPES = ("None", "Zero", "NaN")
# LightGBM reads values up to this size as 0.
ZERO = float(np.float32(1e-35))
LINEAR = "The model has linear_tree=True, and our leaves hold constants only."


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
    missing_types: set[str]
    learning_rate: float = np.nan


def read_description(content: bytes) -> Description:
    text = content.decode("utf-8-sig")
    return (
        _read_json(json.loads(text)) if text.lstrip().startswith("{") else _read_text(text)
    )


def _numeric_split(
    threshold: float, missing_type: str, default_left: bool
) -> dict[str, Any]:
    if abs(threshold) <= ZERO:
        threshold = ZERO if threshold >= 0 else np.nextafter(-ZERO, -1)
    missing_left = threshold >= 0 if missing_type == "None" else default_left
    return {"threshold": threshold, "missing_left": bool(missing_left)}


def _read_text(text: str) -> Description:
    body, end, tail = text.replace("\r\n", "\n").partition("\nend of trees\n")
    require(
        body.startswith("tree\n") and end, "it does not run from 'tree' to 'end of trees'"
    )
    require("\nend of parameters\n" in tail, "its end is missing")
    header, *trees = (
        dict(line.partition("=")[::2] for line in part.split("\n"))
        for part in body.split("\nTree=")
    )
    require(len(header["tree_sizes"].split()) == len(trees), "some trees are missing")
    infos = header["feature_infos"].split(" ")
    ranges = [
        None if info == "none" else [float(x) for x in info.strip("[]").split(":")]
        for info in infos
    ]
    missing_types: set[str] = set()
    rate = tail.partition("[learning_rate: ")[2].partition("]")[0]
    return Description(
        header.get("objective", "custom"),
        int(header["num_tree_per_iteration"]),
        "average_output" in header,
        header["feature_names"].split(" "),
        [(min(values), max(values)) if values else None for values in ranges],
        {column for column, info in enumerate(infos) if info[0] not in "[n"},
        json.loads(tail.partition("\npandas_categorical:")[2] or "null") or [],
        [_read_text_tree(tree, missing_types) for tree in trees],
        missing_types,
        float(rate or "nan"),
    )


def _read_text_tree(tree: dict[str, str], missing_types: set[str]) -> list[Node]:
    def read(name: str, kind: Any = int) -> list[Any]:
        return list(map(kind, tree[name].split()))

    if tree.get("is_linear") == "1":
        raise Refusal(LINEAR)
    values = read("leaf_value", float)
    require(len(values) == int(tree["num_leaves"]), "a tree's leaves are miscounted")
    if len(values) == 1:
        return [Node(value=(values[0],), weight=1.0)]
    splits, n_splits = [], len(values) - 1
    starts, words = (
        (read("cat_boundaries"), read("cat_threshold"))
        if int(tree["num_cat"])
        else ([], [])
    )
    for column, gain, threshold, flags, *children in zip(
        read("split_feature"), read("split_gain", float), read("threshold", float),
        read("decision_type"), read("left_child"), read("right_child"), strict=True,
    ):  # fmt: skip
        if flags & 1:  # The threshold numbers a set, which is a run of 32-bit words.
            bits = np.array(
                words[starts[int(threshold)] : starts[int(threshold) + 1]], "<u4"
            )
            codes = np.flatnonzero(np.unpackbits(bits.view(np.uint8), bitorder="little"))
            test = {"codes": frozenset(codes.tolist())}
        else:
            missing_types.add(missing_type := MISSING_TYPES[flags >> 2 & 3])
            test = _numeric_split(threshold, missing_type, bool(flags & 2))
        places = tuple(child if child >= 0 else n_splits + ~child for child in children)
        splits.append(Node(places, column=column, gain=gain, **test))  # type: ignore[arg-type]
    require(len(splits) == n_splits, "a tree's splits are miscounted")
    leaves = zip(values, read("leaf_count", float), strict=True)
    return splits + [Node(value=(value,), weight=count) for value, count in leaves]


def _read_json(model: dict[str, Any]) -> Description:
    # Constant columns have no entry.
    infos = [model["feature_infos"].get(name) for name in model["feature_names"]]
    missing_types: set[str] = set()
    return Description(
        model.get("objective", "custom"),
        int(model["num_tree_per_iteration"]),
        bool(model["average_output"]),
        model["feature_names"],
        [info and (float(info["min_value"]), float(info["max_value"])) for info in infos],
        {column for column, info in enumerate(infos) if info and info["values"]},
        model.get("pandas_categorical") or [],
        [
            _read_json_tree(tree["tree_structure"], missing_types)
            for tree in model["tree_info"]
        ],
        missing_types,
    )


def _read_json_tree(root: dict[str, Any], missing_types: set[str]) -> list[Node]:
    pending, nodes = [root], []
    for node in pending:
        if "leaf_coeff" in node:
            raise Refusal(LINEAR)
        if "leaf_value" in node:
            nodes.append(
                Node(
                    value=(float(node["leaf_value"]),),
                    weight=float(node.get("leaf_count", 1)),
                )
            )
            continue
        test: dict[str, Any]
        if node["decision_type"] == "==":
            test = {"codes": frozenset(map(int, str(node["threshold"]).split("||")))}
        else:
            require(
                node["missing_type"] in MISSING_TYPES, "a split has no valid missing_type"
            )
            missing_types.add(node["missing_type"])
            test = _numeric_split(
                float(node["threshold"]), node["missing_type"], node["default_left"]
            )
        children = len(pending), len(pending) + 1
        nodes.append(
            Node(
                children,
                column=int(node["split_feature"]),
                gain=float(node["split_gain"]),
                **test,
            )
        )
        pending += [node["left_child"], node["right_child"]]
    return nodes
