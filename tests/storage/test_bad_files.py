"""Damaged, foreign and newer files and pickles are refused, and the error says which."""

import copy
import pickle
import tracemalloc

import numpy as np
import pytest

from sklearn_ftrl import GBDTRegressor, load, save
from sklearn_ftrl._base import persistence
from sklearn_ftrl._storage import container
from sklearn_ftrl._targets.classes import Classes
from tests.storage.files import pack, unpack
from tests.storage.fuzz import fuzz
from tests.storage.specimens import NAMES, specimen


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.model"


def content_of(model, path):
    save(model, path)
    return path.read_bytes()


def assert_refused(content, path, message):
    path.write_bytes(content)
    with pytest.raises(ValueError, match=message):
        load(path)


def edited(model, path, place, value):
    """Return the model's file with one change; a dict updates an array's description."""
    description, data = unpack(content_of(model, path))
    *parents, last = place.split(".")
    owner = description
    for name in parents:
        owner = owner["items"][int(name)] if name.isdigit() else owner["fields"][name]
    node = owner["fields"].get(last)
    if isinstance(value, tuple):
        index, number = value
        np.frombuffer(data, node["dtype"], index + 1, node["offset"])[index] = number
    else:
        owner["fields"][last] = node | value if isinstance(value, dict) else value
    return pack(description, data)


def test_a_changed_byte_or_a_cut_is_noticed_in_any_part(path):
    content = content_of(specimen("quantile_sketch"), path)
    for at in [*range(32), *range(32, len(content), 17), len(content) - 1]:
        flipped = content[:at] + bytes([content[at] ^ 2]) + content[at + 1 :]
        assert_refused(flipped, path, "is damaged" if at >= 8 else "is not a sklearn_ftrl")
        assert_refused(content[:at], path, "is damaged")
    assert_refused(content + b"\0", path, "is damaged: it has .* bytes, but should have")


def test_a_foreign_file_is_called_so_and_a_pickle_is_not_run(path):
    assert_refused(b"a,b\n1,2\n", path, "not a sklearn_ftrl model file")
    assert_refused(pickle.dumps(specimen("ftrl_grid")), path, "looks like a pickle")


def test_a_newer_file_or_pickle_asks_for_an_upgrade(path, monkeypatch):
    message = "newer sklearn_ftrl, in format 99.*Upgrade"
    assert_refused(pack(b"anything", b"", version=99), path, message)
    for name in NAMES:
        model = specimen(name)
        with monkeypatch.context() as patch:
            patch.setattr(persistence, "FORMAT_VERSION", 99)
            pickled = pickle.dumps(model)
        with pytest.raises(ValueError, match=message):
            pickle.loads(pickled)


@pytest.mark.parametrize(
    "text",
    [
        b"",
        b"\xff",
        b"3",
        b"[" * 100_000 + b"]" * 100_000,
        b"9" * 100_000,
        b'{"type": "os.system", "fields": {}}',
        b'{"type": "FieldHasher", "fields": {"__class__": 1}}',
        b'{"type": "FieldHasher", "fields": {"transform": 1}}',
    ],
    ids=lambda text: str(text[:50]),
)
def test_a_description_of_no_model_is_refused(text, path):
    assert_refused(pack(text, b""), path, "is damaged")


@pytest.mark.parametrize(
    ("name", "place", "value", "fault"),
    [
        ("gbdt_regressor", "_model.forest.left", (0, 99), "do not describe a forest"),
        ("gbdt_regressor", "_model.forest.feature", (0, 3), "do not describe a forest"),
        ("gbdt_regressor", "_model.forest.n_features", 4, "another number of features"),
        ("gbdt_regressor", "_model.forest.n_features", 3.0, "not of the expected type"),
        ("gbdt_regressor", "_model.forest.value", {"offset": 0}, "out of place"),
        ("gbdt_regressor", "_model.forest.value", {"dtype": "|O"}, "dtype"),
        ("gbdt_regressor", "_model.forest.value", {"shape": [-1, 1]}, "no valid shape"),
        ("gbdt_regressor", "_model.forest.left", {"dtype": "|b1"}, "is not of"),
        ("gbdt_regressor", "_target.n_columns", 2, "another number of outputs"),
        ("gbdt_regressor", "_target.link_name", "cube", "link is unknown"),
        ("gbdt_classifier", "_target.classes", {"shape": [2]}, "another number of outputs"),
        ("gbdt_classifier", "_target.classes", (0, "z"), "not sorted"),
        ("gbdt_table", "_features.encoder", None, "encoder is not of the expected type"),
        ("gbdt_table", "_features.encoder.lookups.0.keys", {"dtype": "<u8"}, "wrong dtype"),
        (
            "gbdt_table",
            "_features.encoder.vocabularies.0.levels",
            {"items": [None]},
            "expected type",
        ),
        ("gbdt_table", "_features.encoder.schema.kinds", (0, 200), "schema"),
        ("ftrl_classifier", "_features.columns.count", 4, "another width"),
        ("ftrl_classifier", "_model.setting", 1, "out of range"),
        ("ftrl_classifier", "_model.state.loss", "poisson", "another estimator"),
        ("ftrl_classifier", "_model.state.n_visits", 2**64, "out of range"),
        ("ftrl_predictor", "_model.state.columns", (0, 3), "do not fit together"),
        ("ftrl_grid", "_model.setting", 99, "out of range"),
        ("rprop_regressor", "_target.n_columns", 2, "another number of outputs"),
        ("rprop_regressor", "_model.network.input_scaling.columns", (0, 1), "do not agree"),
        (
            "rprop_regressor",
            "_model.network.input_scaling.n_columns",
            4,
            "another number of features",
        ),
        ("quantile_sketch", "_sketch.eps", 0, "eps"),
        ("ftrl_proximal", "z", None, "z is not an array"),
        ("field_hasher", "n_features_in_", "4", "expected type"),
        ("leaf_encoder", "estimator_", 3, "estimator_"),
    ],
)
def test_parts_that_disagree_are_refused(name, place, value, fault, path):
    assert_refused(edited(specimen(name), path, place, value), path, f"is damaged.*{fault}")


@pytest.mark.parametrize(
    ("name", "attribute"),
    [
        ("ftrl_proximal", "z"),
        ("gbdt_regressor", "_features"),
        ("leaf_encoder", "estimator"),
        ("rprop_regressor", "_history"),
    ],
)
def test_a_missing_attribute_is_named(name, attribute, path):
    description, data = unpack(content_of(specimen(name), path))
    del description["fields"][attribute]
    assert_refused(pack(description, data), path, f"is damaged: .*'{attribute}'")


def test_a_summary_of_another_dtype_is_refused(path):
    description, data = unpack(content_of(specimen("quantile_sketch"), path))
    summary = next(filter(None, description["fields"]["_sketch"]["fields"]["levels"]))
    summary["fields"]["missing_masses"]["dtype"] = "<M8[s]"
    assert_refused(pack(description, data), path, "is damaged: a summary")


def test_a_generator_that_points_beyond_its_key_is_refused(path):
    model = GBDTRegressor(random_state=np.random.RandomState(0))
    description, data = unpack(content_of(model, path))
    description["fields"]["random_state"]["items"][2] = 10**6
    assert_refused(pack(description, data), path, "random_state is not valid")


@pytest.mark.memory
def test_huge_declared_sizes_allocate_nothing(path):
    trees, ftrl = specimen("gbdt_regressor"), specimen("ftrl_classifier")
    whole = content_of(trees, path)
    files = [
        edited(trees, path, "_model.forest.value", {"shape": [2**30, 1]}),
        edited(trees, path, "_model.forest.value", {"shape": [2**32, 2**32]}),
        edited(trees, path, "_model.forest.value", {"shape": [0, 2**40]}),
        edited(trees, path, "_model.forest.value", {"dtype": "<U99999999"}),
        edited(trees, path, "_model.forest.first_node", (2, 2**30)),
        edited(trees, path, "_model.forest.n_features", 2**30),
        edited(ftrl, path, "_model.state.n_features", 2**30),
        whole[:16] + (2**32).to_bytes(8, "little") + whole[24:],
    ]
    tracemalloc.start()
    try:
        for content in files:
            assert_refused(content, path, "is damaged")
        assert tracemalloc.get_traced_memory()[1] < 2**21
    finally:
        tracemalloc.stop()


def test_the_limit_on_the_description_holds_both_ways(path, monkeypatch):
    content = content_of(specimen("gbdt_table"), path)
    monkeypatch.setattr(container, "MAX_JSON_BYTES", 100)
    assert_refused(content, path, "description is too long")
    with pytest.raises(ValueError, match="holds at most 100"):
        save(specimen("gbdt_table"), path)


def test_pickles_pass_the_same_checks():
    model = copy.deepcopy(specimen("ftrl_classifier"))
    model._model.state.cells = model._model.state.cells[:2]
    with pytest.raises(ValueError, match=r"FTRLClassifier is damaged.*do not fit"):
        pickle.loads(pickle.dumps(model))
    model = copy.copy(specimen("rprop_classifier"))
    model._target = Classes(model.classes_[:2])
    with pytest.raises(ValueError, match="another number of outputs"):
        pickle.loads(pickle.dumps(model))


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.slow
def test_a_fuzzed_file_is_refused_or_safe_to_use(name, path):
    outcomes = fuzz(name, 100, 0, path)
    assert outcomes["refused"] > 0
    assert outcomes["accepted"] > 0
