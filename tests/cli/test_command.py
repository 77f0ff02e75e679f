"""The command, on files as people make them."""

import shlex
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import dump_svmlight_file, make_friedman1

from sklearn_ftrl import explain, load
from sklearn_ftrl.cli import main

pytest.importorskip("duckdb")
FIT = "fit --target total --drop id --output m.model --set n_estimators=20"


def command(line):
    main(shlex.split(line))


@pytest.fixture
def sales(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({
        "id": [f"{k:04}" for k in range(200)],
        "price": rng.uniform(1, 50, 200).round(2),
        "city": rng.choice(["Oslo", "Zürich", "=1+1"], 200),
    })  # fmt: skip
    frame["total"] = (frame["price"] * (1 + (frame["city"] == "Oslo"))).round(2)
    frame.to_csv("sales.csv", index=False)
    command(f"{FIT} sales.csv")
    return frame


def scored(arguments):
    command(f"predict m.model {arguments} --output out.csv")
    return pd.read_csv("out.csv", dtype={"id": str})


FORMS = {
    "a.csv": lambda frame, name: frame.to_csv(name, sep=";", decimal=",", index=False),
    "b[1].tsv": lambda frame, name: frame.to_csv(name, sep="\t", index=False),
    "c.csv --encoding latin-1": lambda f, name: f.to_csv(
        name, encoding="latin-1", index=False
    ),
    "d.csv.gz": lambda f, name: f.reindex([-1, *f.index, -2]).to_csv(name, index=False),
    "e.parquet": lambda frame, name: frame.to_parquet(name),
    "f.jsonl": lambda frame, name: frame.to_json(name, orient="records", lines=True),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_of_a_file_gives_the_same_model(form, sales):
    expected = load("m.model").predict(sales[["price", "city"]])
    FORMS[form](sales, form.split()[0])
    command(f"{FIT} {form}")
    assert_allclose(scored(form)["prediction"], expected)
    assert np.corrcoef(expected, sales["total"])[0, 1] > 0.99


def test_predict_finds_columns_by_name_in_batches_and_keeps_text_as_text(
    sales, monkeypatch
):
    expected = scored("sales.csv")["prediction"]
    monkeypatch.setattr("sklearn_ftrl.cli._files.BATCH_ROWS", 64)
    sales.iloc[:, ::-1].rename(columns={"price": " PRICE"}).to_csv("new.csv", index=False)
    found = scored("new.csv --keep id city --reasons 1")
    assert_allclose(found["prediction"], expected)
    assert found["id"].tolist() == sales["id"].tolist()
    assert set(found["city"]) == {"Oslo", "Zürich", "'=1+1"}
    assert found["reason_1"].str.match("price = |city = ").all()


@pytest.mark.parametrize("model", ["trees", "blend", "ftrl", "rprop"])
def test_classes_are_told_from_quantities_and_rows_without_one_are_counted(
    model, sales, capsys
):
    sales["total"] = np.where(sales["price"] > 25, "Yes", "None")
    sales.loc[:2, "total"] = [None, None, " YES"]
    sales.assign(w=2).to_csv("sales.csv", index=False)
    command(
        f"fit sales.csv --target Total --groups id --weight w --model {model} --output m.model"
    )
    printed = capsys.readouterr().out
    assert (
        "Left out 2 rows" in printed and "198 rows into 2 classes: 'None', 'Yes'" in printed
    )
    assert list(scored("sales.csv")) == [
        "prediction",
        "probability_None",
        "probability_Yes",
    ]


def test_digits_are_numbers_unless_they_are_padded_or_listed(sales):
    noise = np.random.default_rng(1).integers(30, size=200)
    sales.assign(calls=noise, code=noise, zip=[f"{k:03}" for k in noise]).to_csv(
        "a.csv", index=False
    )
    command(f"{FIT} a.csv --categorical code")
    columns = explain.report(load("m.model")).columns
    assert [columns[n].type == "number" for n in ("calls", "code", "zip")] == [
        True,
        False,
        False,
    ]


def test_a_row_of_totals_is_refused(sales):
    sales.loc[200, "total"] = sales["total"].sum()
    sales.to_csv("a.csv", index=False)
    with pytest.raises(SystemExit, match="total of the others"):
        command(f"{FIT} a.csv")


def test_bands_reports_and_exports(sales, capsys):
    command("fit sales.csv --target total --drop id --output m.model --time-limit 60")
    found = scored("sales.csv --coverage 0.8")
    assert (found["lower"] < found["upper"]).all()
    sales.assign(price=sales["price"] + 100.25).to_csv("new.csv", index=False)
    command("report m.model new.csv --output report.html")
    with open("report.html", encoding="utf-8") as page:
        assert "has drifted:" in page.read()
    command("export m.model --to sql --table shop.sales --keep id")
    command("export m.model --to c")
    printed = capsys.readouterr().out
    assert 'FROM "shop"."sales"' in printed and "void model_predict" in printed
    command("export m.model --to onnx --output m.onnx")
    inputs = pytest.importorskip("onnx").load("m.onnx").graph.input
    assert [each.name for each in inputs] == ["price", "city"]


def test_svmlight_files_of_any_width(sales, monkeypatch):
    X, y = make_friedman1(100, random_state=0)
    dump_svmlight_file(X, y, "a.svm", zero_based=False)
    command("fit a.svm --model ftrl --output m.model")
    X[:, -1] = 0
    dump_svmlight_file(X, y, "b.svm", zero_based=False)
    monkeypatch.setattr("sklearn_ftrl.cli._files.SVMLIGHT_BATCH_BYTES", 3000)
    expected = load("m.model").predict(np.c_[np.zeros(100), X])
    assert_allclose(scored("b.svm")["prediction"], expected)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("fit sales.csv --target sum --output x", "no columns named 'sum'"),
        (
            "fit sales.csv --target city --task regression --output x",
            "where a number is expected",
        ),
        ("fit sales.csv --target total --set depth --output x", "name=value"),
        ("fit sales.csv --target total --output sales.csv", "would overwrite"),
        ("predict m.model absent.csv --output x", "no file"),
        ("predict m.model m.model --output x", "--encoding"),
        ("predict sales.csv sales.csv --output x", "model file"),
    ],
)
def test_a_fault_gives_one_line_and_no_file(line, cause, sales, tmp_path):
    with pytest.raises(SystemExit, match=cause) as raised:
        command(line)
    assert "\n" not in str(raised.value)
    assert {path.name for path in tmp_path.iterdir()} == {"m.model", "sales.csv"}


def test_a_late_fault_leaves_the_earlier_output(sales, monkeypatch):
    before = scored("sales.csv")
    monkeypatch.setattr("sklearn_ftrl.cli._files.BATCH_ROWS", 100)
    pd.concat([sales[:100], sales[100:].assign(price="dear")]).to_csv(
        "new.csv", index=False
    )
    with pytest.raises(SystemExit, match="'price'"):
        scored("new.csv")
    assert pd.read_csv("out.csv").equals(before)


def test_it_runs_as_a_module(sales):
    line = [sys.executable, "-m", "sklearn_ftrl", "predict", "m.model", "sales.csv"]
    assert len(subprocess.check_output(line).splitlines()) == 1 + len(sales)
