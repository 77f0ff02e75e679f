"""Every family reads, holds out, counts its rounds and refuses in the same way."""

import warnings
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose

from sklearn_ftrl import (
    FieldHasher,
    FTRLClassifierCV,
    GBDTClassifier,
    GBDTRegressor,
)
from sklearn_ftrl._base import memory
from tests.base.families import (
    QUICK,
    for_every_estimator,
    ignore_convergence,
    make,
    problem,
)

pytestmark = ignore_convergence
for_every_classifier = pytest.mark.parametrize(
    "name", [n for n in QUICK if "Classifier" in n]
)
for_both_fits = pytest.mark.parametrize("method", ["fit", "fit_batches"])


def fit(model, method, X, y, weights=None, **validation):
    if method == "fit":
        return model.fit(X, y, weights, **validation)
    return model.fit_batches([(X, y, weights)], **validation)


@for_every_estimator
@for_both_fits
@pytest.mark.parametrize("frame", [pa.record_batch, pa.table, pl.DataFrame])
def test_swapped_columns_of_any_frame_are_refused(name, method, frame):
    X, y = problem(name)
    columns = dict(zip("abcdef", X.T, strict=True))
    given, swapped = frame(columns), frame({key: columns[key] for key in "bacdef"})
    model = fit(make(name), method, given, y)
    assert list(model.feature_names_in_) == list("abcdef")
    with pytest.raises(ValueError, match="'b' stands where 'a' stood"):
        model.predict(swapped)
    with pytest.raises(ValueError, match="In batch 1: The feature names"):
        make(name).fit_batches([(given, y), (swapped, y)])


@for_every_classifier
@pytest.mark.parametrize("form", [list, partial(np.array, dtype=object), pd.Series])
def test_a_string_label_that_changes_between_passes_is_noticed(name, form):
    X, y = problem(name)
    labels = np.array(["no", "yes"])[y].tolist()

    def read():
        labels[1] = "yes" if labels[1] == "no" else "no"
        yield X, form(labels)

    with pytest.raises(ValueError, match="changed between passes"):
        make(name).fit_batches(read)


@for_every_classifier
@for_both_fits
def test_validation_rows_without_class_weight_are_never_scored_nan(name, method):
    X, y = problem(name, n_classes=3)
    model, order = make(name, class_weight={2: 0}), np.argsort(y)
    validation = {"X_val": X[y == 2], "y_val": y[y == 2]}
    with pytest.raises(ValueError, match="every validation row zero weight"):
        fit(model, method, X, y, **validation)
    model.set_params(early_stopping=True, validation_split="last")
    with pytest.raises(ValueError, match="every validation row zero weight"):
        fit(model, method, X[order], y[order])
    if name != "FTRLClassifierCV":
        with pytest.warns(UserWarning, match="every validation row zero weight"):
            fit(model.set_params(early_stopping=False), method, X, y, **validation)
        assert model.validation_score_.size == 0


@for_every_estimator
@for_both_fits
@pytest.mark.parametrize("weights", [-np.ones(300), np.ones(7), np.zeros(300)])
def test_bad_validation_weights_go_by_their_own_name(name, method, weights):
    X, y = problem(name)
    with pytest.raises(ValueError, match="sample_weight_val "):
        fit(make(name), method, X, y, X_val=X, y_val=y, sample_weight_val=weights)


@for_every_estimator
def test_a_warm_start_counts_the_earlier_rounds_too(name):
    X, y = problem(name)
    rounds, total = ("n_estimators", 5) if "GBDT" in name else ("max_iter", 2)
    model = make(name, **{rounds: 3}, early_stopping=False, warm_start=True)
    first = model.fit(X, y, X_val=X, y_val=y).validation_score_
    model.set_params(**{rounds: total}).fit(X, y, X_val=X, y_val=y)
    assert (model.n_iter_, len(model.validation_score_)) == (5, 6)
    assert_allclose(model.validation_score_[:4], first)


@for_every_estimator
def test_callbacks_get_the_estimator_and_its_rows_as_given(name):
    seen = []

    class Callback(pytest.importorskip("sklearn.callback").FitCallback):
        def setup(self, estimator, context): ...
        def teardown(self, estimator, context): ...
        def on_fit_task_begin(self, estimator, context): ...

        def on_fit_task_end(self, estimator, context, *, X, y):
            seen.append((id(estimator), id(X), id(y)))

    X, y = problem(name)
    frame = pd.DataFrame(X, columns=list("abcdef"))
    model = make(name, early_stopping=True).set_callbacks(Callback()).fit(frame, y)
    assert set(seen) == {(id(model), id(frame), id(y))}


@pytest.mark.parametrize("cls", [GBDTClassifier, GBDTRegressor])
def test_light_weights_that_forbid_most_splits_are_named(cls):
    X, y = problem(cls.__name__)
    model = cls(n_estimators=2, min_samples_leaf=20)
    with pytest.warns(UserWarning, match="min_samples_leaf=20 counts weight.*by its mean"):
        model.fit(X, y, np.full(300, 0.15))
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        model.fit(X, y, np.linspace(0.5, 1.2, 300))
        model.set_params(min_samples_leaf=150).fit(X, y)


@for_every_estimator
@for_both_fits
def test_too_many_rows_are_refused_before_any_is_read(name, method):
    X, y = np.broadcast_to(np.float32(1), (2**31, 6)), np.broadcast_to(np.int8(1), 2**31)
    limit = "2,147,483,648 rows, and the limit is 2,147,483,647"
    with pytest.raises(ValueError, match=limit):
        fit(make(name), method, X, y)
    with pytest.raises(ValueError, match=limit):
        make(name).fit(*problem(name)).predict(X)
    with pytest.raises(ValueError, match=limit):
        FieldHasher().transform(X)


@for_every_classifier
@for_both_fits
def test_an_id_given_as_the_label_is_called_so(name, method):
    X, _ = problem(name)
    message = f"a class for each row.*{name.partition('Classifier')[0]}Regressor"
    with pytest.raises(ValueError, match=message), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        fit(make(name, early_stopping=True), method, X, np.arange(300))
    with pytest.warns(UserWarning, match=message):
        fit(
            make(name, **{"max_iter": 1} if "CV" in name else {}),
            method,
            X[:30],
            np.arange(30),
            X_val=X[:3],
            y_val=[0, 1, 2],
        )


def test_default_trees_call_an_id_so():
    with pytest.raises(ValueError, match=r"a class for each row.*GBDTRegressor"):
        GBDTClassifier().fit(np.ones((300, 1)), [f"id {i}" for i in range(300)])


@pytest.mark.parametrize(
    ("line", "files"),
    [
        (
            "0::/a/b",
            {"a/b/memory.max": "max", "a/memory.max": "5000", "memory.max": "9000"},
        ),
        ("4:memory:/host/path", {"memory/memory.limit_in_bytes": "5000"}),
    ],
    ids=["version 2", "version 1"],
)
def test_a_containers_limit_is_the_memory_that_there_is(line, files, tmp_path, monkeypatch):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in {**files, "proc/self/cgroup": f"1:cpu:/\n{line}"}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    limits = memory.container_limits(tmp_path)
    monkeypatch.setattr(memory, "container_limits", lambda root: limits)
    assert memory.machine_bytes() == 5000


def test_the_memory_of_a_search_includes_its_copies_of_the_winner(monkeypatch):
    X, y = sp.eye(30, 2**14, format="csr"), np.arange(30) % 3
    monkeypatch.setattr(memory, "machine_bytes", lambda: 150 * 3 * 2**14)
    with pytest.raises(MemoryError, match="FTRL table"):
        FTRLClassifierCV(max_iter=2).fit(X, y)
    monkeypatch.setattr(memory, "machine_bytes", lambda: 161 * 3 * 2**14)
    assert FTRLClassifierCV(max_iter=2).fit(X, y).coef_.shape == (3, 2**14)
