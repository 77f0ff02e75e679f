"""Damage model files under a valid checksum; each must be refused, or be safe to use.

``python -m tests.storage.fuzz N [SEED]`` tries N files of each kind.
"""

import contextlib
import copy
import faulthandler
import math
import random
import sys
import tempfile
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import scipy.sparse as sp

from sklearn_ftrl import explain, load, save
from tests.storage import specimens
from tests.storage.files import pack, unpack

VALUES = [
    *(None, True, False, "", "softmax", "x", [], [0], [[]], {}),
    *(-1, 0, 1, 2, 3, 255, 2**31 - 1, 2**31, 2**63, -(2**63), 10**30),
    *(0.5, -1.0, 1e308, 5e-324, math.nan, math.inf),
    {"type": "tuple", "items": []},
]
DTYPES = [
    "|b1",
    "|i1",
    "|u1",
    "<i4",
    "<u4",
    "<i8",
    "<f4",
    "<f8",
    ">f8",
    "<U1",
    "|O",
    "<M8[s]",
]


def places(node):
    """Yield each container of a description with each of its keys."""
    if isinstance(node, dict | list):
        for key in list(node) if isinstance(node, dict) else range(len(node)):
            yield node, key
            yield from places(node[key])


def damage(description, data, parameters, rng):
    """Make one change, in place."""
    spots = [(owner, key) for owner, key in places(description) if key not in parameters]
    arrays = [o for o, key in spots if key == "offset" and o.get("type") == "array"]
    owner, key = rng.choice(spots)
    move = rng.randrange(8 if arrays else 4)
    if move == 0:
        del owner[key]
    elif move == 1:
        other, other_key = rng.choice(spots)
        owner[key] = copy.deepcopy(other[other_key])
    elif move == 2 and type(owner[key]) in (int, float):
        owner[key] += rng.choice([-1, 1])
    elif move <= 3:
        owner[key] = copy.deepcopy(rng.choice(VALUES))
    else:
        # An earlier change may have left no array to speak of.
        with contextlib.suppress(Exception):
            damage_array(rng.choice(arrays), data, rng)


def damage_array(node, data, rng):
    size, move = math.prod(node["shape"]), rng.randrange(6)
    if move == 0:
        node["dtype"] = rng.choice(DTYPES)
    elif move == 1:
        shape = node["shape"]
        shorter = [shape[0] - 1, *shape[1:]]
        node["shape"] = rng.choice(
            [[], [size], [size, 1], [0, 2**40], shape[::-1], shorter]
        )
    elif move == 2:
        data[node["offset"] + rng.randrange(size * np.dtype(node["dtype"]).itemsize)] ^= (
            1 << rng.randrange(8)
        )
    else:
        array = np.frombuffer(data, node["dtype"], size, node["offset"])
        at = rng.randrange(size)
        array[at] = rng.choice([*VALUES[10:-1], array[at] + 1, array[at] - 2, -array[at]])


def use(model, name):
    """Reach every kernel. Absurd values may give an ordinary error, but never a crash."""
    rows = specimens.rows_for(name)
    forms = [
        rows,
        rows[:2],
        *([] if np.asarray(rows).dtype == object else [sp.csr_matrix(rows[:30])]),
    ]
    calls = [lambda rows=rows: specimens.answers(model, rows) for rows in forms]
    for method in ("predict", "apply", "shap_values", "predict_uncertainty"):
        if hasattr(type(model), method):
            calls.append(lambda method=method: getattr(model, method)(rows[:30]))
    if hasattr(model, "n_iter_"):
        calls += [lambda X=X: str(explain.report(model, X)) for X in (None, rows)]
    if hasattr(model, "thresholds"):
        calls.append(lambda: model.thresholds(4))
    if name != "ftrl_predictor":
        calls.append(lambda: specimens.train_further(model, name))
    for call in calls:
        try:
            call()
        except ValueError:
            pass
        except TypeError as error:
            assert " must be " in str(error), "only a parameter may have a wrong type"


def fuzz(name, n_files, seed, path):
    """Return how many damaged files were refused and accepted."""
    model, outcomes = specimens.specimen(name), Counter()
    save(model, path)
    original = path.read_bytes()
    # Parameters are a user's input, which fit checks, and candidates_ may be absent.
    names = model.get_params() if hasattr(model, "get_params") else ()
    parameters = {key.rpartition("__")[2] for key in names} - {"loss"} | {"candidates_"}
    for index in range(n_files):
        rng = random.Random(f"{name} {seed} {index}")
        description, data = unpack(original)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            for _ in range(rng.choice([1, 1, 2])):
                damage(description, data, parameters, rng)
            path.write_bytes(pack(description, data))
            try:
                loaded = load(path)
            except ValueError as error:
                assert "is damaged" in str(error)
                outcomes["refused"] += 1
                continue
            use(loaded, name)
            outcomes["accepted"] += 1
    return outcomes


def main(n_files, seed=0):
    faulthandler.enable()
    with tempfile.TemporaryDirectory() as folder:
        for name in specimens.NAMES:
            print(name, dict(fuzz(name, n_files, seed, Path(folder, "fuzzed.model"))))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
