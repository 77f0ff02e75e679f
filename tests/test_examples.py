"""The demo runs anywhere, and a user's file is read rightly or refused with the cause."""

import shutil
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.datasets import dump_svmlight_file

from examples import fit_your_file

pd = pytest.importorskip("pandas")

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"


@pytest.fixture(scope="module")
def houses():
    rng, n_rows = np.random.default_rng(0), 240
    area = rng.uniform(20, 200, n_rows).round(2)
    return pd.DataFrame(
        {
            "city": rng.choice(["Köln", "New York", "Oslo, Norway"], n_rows),
            "sold": pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(n_rows), "D"),
            "area": np.where(np.arange(n_rows) == 3, np.nan, area),
            "tax": rng.integers(500, 9_000, n_rows),
            "price": (1_000 * area + rng.normal(0, 5_000, n_rows)).round(2),
        }
    )


def as_csv(table, **options):
    return table.to_csv(index=False, lineterminator="\n", **options)


def as_german_csv(table):
    grouped = table.assign(tax=[f"{tax:,}".replace(",", ".") for tax in table["tax"]])
    return as_csv(grouped, sep=";", decimal=",", date_format="%d.%m.%Y")


def with_cell(table, column, value):
    table = table.astype({column: object})
    table.loc[6, column] = value
    return as_csv(table)


def write(folder, content):
    path = folder / "houses.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return [str(path), "--target", "price"]


def read(arguments, options=""):
    return fit_your_file.read_file(fit_your_file.parse_options(arguments + options.split()))


def losses(output):
    """Return the test loss of each estimator in fit_your_file's table."""
    rows = output.partition("Chosen\n")[2].splitlines()
    return {row.split()[0]: float(row.split()[1]) for row in rows}


SAME_TABLE = {
    "plain": (as_csv, ""),
    "semicolons": (lambda t: as_csv(t, sep=";"), ""),
    "tabs": (lambda t: as_csv(t, sep="\t"), ""),
    "byte-order mark": (lambda t: as_csv(t).encode("utf-8-sig"), ""),
    "blank rows": (lambda t: as_csv(t).replace("\n", "\n\n,,,,\n"), ""),
    "trailing separators": (lambda t: as_csv(t).replace("\n", ",\r\n"), ""),
    "title": (lambda t: "Sales\n\n" + as_csv(t), "--skip-rows 2"),
    "decimal commas": (lambda t: as_csv(t, sep=";", decimal=","), "--decimal ,"),
    "german": (as_german_csv, "--decimal , --thousands . --date-format %d.%m.%Y"),
    "question marks": (lambda t: as_csv(t, na_rep="?"), "--missing ?"),
    "windows": (lambda t: as_csv(t).encode("cp1252"), "--encoding cp1252"),
    "unicode text": (lambda t: as_csv(t, sep="\t").encode("utf-16"), "--encoding utf-16"),
    "all in quotes": (lambda t: as_csv(t, sep="\t", quoting=1), ""),
    "bars": (lambda t: as_csv(t, sep="|"), "--separator |"),
    "NA for no number": (lambda t: as_csv(t, na_rep="NA"), ""),
    "-99 for no number": (lambda t: as_csv(t.fillna(-99)), "--missing -99"),
    "dates in digits": (lambda t: as_csv(t, date_format="%Y%m%d"), "--date-format %Y%m%d"),
    "dates in words": (
        lambda t: as_csv(t, date_format="%a%d%b%y"),
        "--date-format %a%d%b%y",
    ),
}

REFUSED = {
    "title": (lambda t: "Sales\n" + as_csv(t), "--skip-rows"),
    "decimal commas": (lambda t: as_csv(t, sep=";", decimal=","), "'area'.*--decimal"),
    "unquoted decimal commas": (lambda t: as_csv(t).replace(".", ","), "Expected 5 fields"),
    "point that may group": (lambda t: as_german_csv(t[["tax", "price"]]), "thousands"),
    "day or month first": (lambda t: as_csv(t, date_format="%d/%m/%Y"), "--date-format"),
    "word among numbers": (lambda t: with_cell(t, "area", "ask"), "'ask' in row 7"),
    "no target": (lambda t: with_cell(t, "price", ""), "row 7 has no 'price'"),
    "cut short": (lambda t: as_csv(t) + "Köln,2024-01-01\n", "row 241 has fewer cells"),
    "total": (lambda t: as_csv(t) + f"Total,,,,{t['price'].sum()}\n", "total"),
    "twin names": (lambda t: as_csv(t).replace("tax", "area"), "two columns.*'area'"),
    "row numbers": (lambda t: t.to_csv(), "--drop 'Unnamed: 0'"),
    "infinite target": (lambda t: with_cell(t, "price", "inf"), "row 7 .* infinite"),
    "empty": (lambda t: "", "no table"),
    "header only": (lambda t: as_csv(t[:0]), "0 rows"),
    "windows": (lambda t: as_csv(t).encode("cp1252"), "--encoding"),
}


@pytest.mark.parametrize("form", SAME_TABLE)
def test_each_way_to_write_a_csv_file_gives_the_same_table(form, houses, tmp_path):
    content, options = SAME_TABLE[form]
    X, y = read(write(tmp_path, content(houses)), options)
    table = X.assign(price=y).reset_index(drop=True).astype({"sold": houses["sold"].dtype})
    pd.testing.assert_frame_equal(table, houses, check_dtype=False, check_exact=True)


@pytest.mark.parametrize("form", REFUSED)
def test_a_doubtful_csv_file_is_refused_with_the_cause(form, houses, tmp_path):
    content, cause = REFUSED[form]
    with pytest.raises(SystemExit, match=cause):
        fit_your_file.main(write(tmp_path, content(houses)))


def test_dotted_dates_do_not_become_numbers_when_points_mark_thousands(houses, tmp_path):
    arguments = write(tmp_path, as_german_csv(houses))
    with pytest.raises(SystemExit, match=r"'sold'.*--date-format"):
        fit_your_file.main([*arguments, "--decimal", ",", "--thousands", "."])


@pytest.mark.parametrize("separator", "\t,;")
@pytest.mark.parametrize("quoted_rows", [[20], [20, 21], [20, 70]])
def test_lone_quotes_lose_no_rows(separator, quoted_rows, tmp_path):
    notes = ['"' if row in quoted_rows else "fine" for row in range(120)]
    lines = ["note,price", *(f"{note},{row}" for row, note in enumerate(notes))]
    arguments = write(tmp_path, "\n".join(lines).replace(",", separator))
    with pytest.raises(SystemExit, match="--no-quotes"):
        fit_your_file.main(arguments)
    X, y = read(arguments, "--no-quotes")
    assert (list(X["note"]), list(y)) == (notes, list(range(120)))


@pytest.mark.parametrize(
    ("notes", "options"), [(["a,\nb", 'c\n"d"'], ""), (["a,\nb", "c"], "--quotes")]
)
def test_a_quoted_cell_may_span_lines(notes, options, tmp_path):
    content = as_csv(pd.DataFrame({"note": notes, "price": [1, 2]}))
    assert list(read(write(tmp_path, content), options)[0]["note"]) == notes


def test_none_and_na_are_words_among_words(tmp_path):
    X, y = read(write(tmp_path, "region,price\nNA,None\nEU,High\n,Low\n"))
    assert list(X["region"].fillna("absent")) == ["NA", "EU", "absent"]
    assert list(y) == ["None", "High", "Low"]


def test_a_date_format_leaves_shorter_numbers_alone(tmp_path):
    arguments = write(tmp_path, "day,zip,price\n20240131,202411,1\n")
    X, _ = read(arguments, "--date-format %Y%m%d")
    assert list(X.iloc[0]) == [pd.Timestamp("2024-01-31"), 202411]


@pytest.mark.parametrize(("mark", "written"), [(".", "."), (" ", "\N{NO-BREAK SPACE}")])
def test_marks_between_thousands_are_read_once_named(mark, written, tmp_path):
    arguments = write(tmp_path, f"tax;price\n1{written}234;1\n567;2\n")
    with pytest.raises(SystemExit, match="--thousands"):
        fit_your_file.main(arguments)
    assert list(read([*arguments, "--thousands", mark])[0]["tax"]) == [1234, 567]


def test_parquet_decimals_are_numbers_and_its_dates_are_dates(houses, tmp_path):
    pytest.importorskip("pyarrow")
    path = tmp_path / "houses.parquet"
    decimals = houses[["area", "price"]].map(lambda x: Decimal(str(x)), na_action="ignore")
    times = {"sold": houses["sold"].dt.date, "hour": houses["sold"].dt.time}
    houses.assign(**times, **decimals).to_parquet(path)
    X, y = read([str(path), "--target", "price"])
    kinds = {"numbers": ["area", "tax"], "dates": ["sold", "hour"], "categories": ["city"]}
    assert fit_your_file.columns_by_kind(X) == kinds
    assert list(X["sold"]) == list(houses["sold"])
    np.testing.assert_array_equal(X["area"], houses["area"])
    np.testing.assert_array_equal(y, houses["price"], strict=True)


def test_every_regressor_learns_from_a_csv_file_with_an_infinity(houses, tmp_path, capsys):
    arguments = write(tmp_path, with_cell(houses, "tax", "inf"))
    assert read(arguments)[0]["tax"].iloc[6] == np.inf
    fit_your_file.main(arguments)
    rmse = losses(capsys.readouterr().out)
    baseline = rmse.pop("DummyRegressor")
    assert list(rmse) == ["GBDTRegressor", "FTRLRegressor", "RpropRegressor"]
    assert max(rmse.values()) < 0.5 * baseline


@pytest.mark.parametrize("name", ["houses.parquet", "houses.svm"])
def test_every_classifier_learns_from_the_other_formats(name, houses, tmp_path, capsys):
    path, is_dear = tmp_path / name, houses["price"] > 100_000
    if path.suffix == ".parquet":
        houses.assign(price=np.where(is_dear, "dear", "cheap")).to_parquet(path)
    else:
        X = sp.csr_matrix(houses[["area", "tax"]].fillna(0) - 100)
        dump_svmlight_file(X, is_dear.astype(int), str(path))
    fit_your_file.main([str(path), "--target", "price"])
    log_loss = losses(capsys.readouterr().out)
    baseline = log_loss.pop("DummyClassifier")
    assert list(log_loss) == ["GBDTClassifier", "FTRLClassifier", "RpropClassifier"]
    assert max(log_loss.values()) < 0.8 * baseline


def test_the_demo_beats_its_baselines_in_any_folder_without_the_extras(tmp_path):
    # The script's own folder comes first on the path, so these hide the real packages.
    for extra in ("pandas", "polars", "pyarrow", "matplotlib"):
        (tmp_path / f"{extra}.py").write_text("raise ModuleNotFoundError")
    demo = shutil.copy(EXAMPLES / "demo.py", tmp_path)
    run = subprocess.run(
        [sys.executable, demo], cwd=tmp_path, capture_output=True, text=True
    )
    assert (run.returncode, run.stderr) == (0, "")
    rows = [row.split() for row in run.stdout.partition("\n\n")[0].splitlines()[1:]]
    for estimator in ("GBDTClassifier", "FTRLClassifier", "RpropRegressor"):
        forms = {row[row.index(estimator) - 1] for row in rows if estimator in row}
        assert forms == {"dense", "CSR"}
    assert all(float(loss) < 0.9 * float(baseline) for *_, loss, baseline, _ in rows)
