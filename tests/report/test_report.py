"""The report names each column's fate, the held-out rows, the losses and any drift."""

import io
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp

from sklearn_ftrl import (
    FieldHasher,
    FTRLClassifierCV,
    FTRLRegressor,
    GBDTRanker,
    GBDTRegressor,
    GBDTSurvival,
    RpropRegressor,
    explain,
    load,
    save,
)

every_family = pytest.mark.parametrize(
    "family", [GBDTRegressor, FTRLRegressor, RpropRegressor]
)


def orders(n_rows=600, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "km": rng.uniform(1, 30, n_rows),
            "tip": rng.choice([0.0, 0.1, 0.2], n_rows),
            "depot": rng.choice(["north", "south", "east"], n_rows),
            "when": pd.Timestamp("2024")
            + pd.to_timedelta(rng.integers(0, 99, n_rows), "D"),
            "receipt": [f"r{seed}-{number}" for number in range(n_rows)],
        }
    )
    return X, X["km"] + 8 * (X["depot"] == "south") + rng.normal(size=n_rows)


@every_family
def test_columns_losses_and_choices_survive_a_file(family):
    model = family().fit(*orders())
    report = explain.report(model)
    types = [column.type for column in report.columns.values()]
    assert types == ["number", "number", "category", "date", "ignored"]
    assert "depot = south" in report.columns["depot"].note
    assert "like an id" in report.columns["receipt"].note
    shares = {name: column.importance for name, column in report.columns.items()}
    assert sorted(shares, key=shares.get)[-2:] == ["depot", "km"]
    assert sum(shares.values()) == pytest.approx(1)
    assert report.held_out_loss < 0.2 * report.constant_loss and not report.is_no_better
    assert report.choices == model.params_ and report.drifted is None

    save(model, file := io.BytesIO())
    later = orders(seed=1)[0].assign(km=0.0)
    assert explain.report(load(io.BytesIO(file.getvalue())), later) == explain.report(
        model, later
    )


def test_the_losses_are_those_of_the_validation_rows():
    (X, y), (X_val, y_val) = orders(), orders(200, 1)
    for stops in (True, False):
        model = GBDTRegressor(n_estimators=30, learning_rate=0.9, early_stopping=stops)
        report = explain.report(model.fit(X, y, X_val=X_val, y_val=y_val))
        assert report.validation == "200 rows were given for validation."
        expected = [np.mean((y_val - p) ** 2) / 2 for p in (model.predict(X_val), y.mean())]
        assert [report.held_out_loss, report.constant_loss] == pytest.approx(expected, 1e-4)
    model.set_params(warm_start=True, n_estimators=31).fit(X, y, X_val=X_val, y_val=y_val)
    assert explain.report(model).constant_loss is None


def test_the_report_says_which_rows_were_held_out_and_why():
    X, y = orders()
    noise, copies = np.random.default_rng(0).normal(size=(200, 8)), np.arange(600) % 200
    in_time = X.assign(when=pd.date_range("2024", periods=600)), np.cumsum(y - y.mean())
    for words, model in {
        "600 random rows were held out, in 5 folds": GBDTRegressor().fit(X, y),
        "as validation_split asks": GBDTRegressor(validation_split="last").fit(X, y),
        "ordered in time": GBDTRegressor().fit(*in_time),
        "groups stayed whole": GBDTRegressor().fit(X, y, groups=copies),
        "Equal rows": GBDTRegressor().fit(noise[copies, 1:], noise[copies, 0]),
        "No rows were held out.": GBDTRegressor(n_estimators=2).fit(X, y),
        "scored before it was learned": FTRLRegressor(max_iter=2).fit(X, y),
        "all the rows were then learned": FTRLClassifierCV().fit(X, y > 15),
    }.items():
        assert words in explain.report(model).validation


@every_family
def test_a_verbose_fit_on_noise_says_that_it_has_learned_nothing(family, capsys):
    X, y = orders()
    model = family(verbose=1).fit(X, np.random.default_rng(0).permutation(y))
    assert capsys.readouterr().out == f"{explain.report(model)}\n"
    assert "no better than a" in str(explain.report(model))


@every_family
def test_each_kind_of_drift_is_named_and_new_rows_alone_are_none(family):
    model, later = family().fit(*orders()), orders(400, 1)[0]
    assert explain.report(model, later).drifted == []
    assert explain.report(model, later.astype({"tip": "float32"})).drifted == []
    assert explain.report(model, pl.from_pandas(later[:3])).drifted == []
    for name, values, words in [
        ("km", 14 + later["km"] / 10, "mostly 14.2 to 16."),
        ("tip", later["tip"].where(later.index % 2 == 0), "50% missing, against 0%"),
        ("tip", np.nan, "100% missing"),
        ("depot", later["depot"].replace("east", "west"), "unseen levels, against 0%"),
        ("when", later["when"] + pd.Timedelta(days=366), "mostly 2025-01"),
    ]:
        report = explain.report(model, later.assign(**{name: values}))
        assert report.drifted == [name] and words in report.columns[name].drift


def test_gaps_that_a_model_fills_in_are_still_seen():
    X, y = orders()
    numbers = X[["km", "tip"]]
    report = explain.report(FTRLRegressor().fit(numbers, y), numbers.assign(km=np.nan))
    assert report.columns["km"].drift == "100% missing, against 0%"


def test_rows_of_no_weight_are_not_summarised_and_chance_is_seldom_drift():
    X = np.random.default_rng(0).normal(size=(3000, 300))
    X[:500] += 9
    model = GBDTRegressor(n_estimators=1).fit(X[:1500], X[:1500, 0], np.arange(1500) >= 500)
    for n_rows in (20, 200, 1500):
        assert len(explain.report(model, X[-n_rows:]).drifted) <= 1
    assert len(explain.report(model, sp.csr_matrix(X[:500])).drifted) == 300


def test_a_users_text_stays_text(monkeypatch):
    X, y = orders()
    X = X.rename(columns={"km": "<script>$\n距離"}).replace("south", "<i>south")
    report = explain.report(GBDTRegressor().fit(X, y))
    page = report._repr_html_()
    assert "<script" not in page and "<i>" not in page and "&lt;i&gt;south" in page
    assert "<script>$\\n距離" in str(report)

    monkeypatch.setattr(sys, "stdout", console := io.TextIOWrapper(io.BytesIO(), "ascii"))
    GBDTRegressor(n_estimators=1, verbose=1).fit(X, y)
    console.flush()
    assert rb"\u8ddd" in console.buffer.getvalue()


def test_an_offset_is_no_feature_and_does_not_drift():
    X, y = orders()
    report = explain.report(GBDTRegressor(offset_column="km").fit(X, y), X)
    assert report.columns["km"][:2] == ("ignored", "added as the offset")
    assert report.drifted == []


def test_models_without_summaries_are_described_but_compare_no_rows():
    X, y = orders()
    wide = sp.csr_matrix((y, np.arange(600) % 3 + 70_000, np.arange(601)), (600, 2**20))
    for model, rows, name in [
        (FTRLRegressor().fit(wide, y).to_predictor(), wide, "x70000"),
        (GBDTRegressor(n_estimators=5).fit(wide, y), wide, "x70000"),
        (FTRLRegressor(hasher=FieldHasher()).fit(X, y), X, "depot"),
        (FTRLRegressor().partial_fit(X[:9], y[:9]).partial_fit(X, y), X, "depot"),
        (GBDTRegressor(n_estimators=2).fit_batches([(X, y)]), X, "depot"),
    ]:
        assert name in str(explain.report(model))
        with pytest.raises(ValueError, match="no summaries"):
            explain.report(model, rows)


def test_rankers_and_survival_models_have_reports():
    X, y = orders()
    grades, events = (y // 10).clip(0, 3), np.c_[np.ones(600), y + 9]
    for model in (
        GBDTRanker().fit(X, grades, groups=np.arange(600) // 10),
        GBDTSurvival().fit(X, events),
    ):
        report = explain.report(model, X)
        assert report.held_out_loss < report.constant_loss and not report.is_no_better
        assert report.drifted == []
