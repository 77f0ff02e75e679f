"""A damaged file gives a clear error, or a model that is safe to use; never anything else."""

import json
import os
import random
import re
import subprocess
import sys

import pytest

from sklearn_ftrl.convert import from_lightgbm, from_xgboost
from tests.convert.support import orders

N_TRIALS = int(os.environ.get("SKLEARN_FTRL_FUZZ_TRIALS", "300"))
# With these, a LightGBM file would not settle which columns were categories.
UNSETTLED = ["constant", "is_gift"]
ODD = [
    "-1",
    "0",
    "1",
    "2",
    "3",
    "9",
    "-7",
    "2147483648",
    "1e400",
    "NaN",
    "",
    "null",
    "[]",
    '"x"',
    "9" * 30,
]


@pytest.fixture(params=["text", "dump", "xgboost"])
def saved(request):
    X, signal = orders(300)
    X = X.drop(columns=UNSETTLED)
    if request.param == "xgboost":
        peer = pytest.importorskip("xgboost").XGBRegressor(
            n_estimators=2, max_depth=3, enable_categorical=True
        )
        return from_xgboost, peer.fit(X, signal).get_booster().save_raw("json").decode()
    peer = pytest.importorskip("lightgbm").LGBMRegressor(
        n_estimators=2, verbose=-1, min_data_per_group=5
    )
    booster = peer.fit(X, signal).booster_
    text = (
        booster.model_to_string()
        if request.param == "text"
        else json.dumps(booster.dump_model())
    )
    return from_lightgbm, text


@pytest.mark.filterwarnings("ignore")
def test_changed_numbers_and_lost_pieces_never_get_past_the_checks(saved, tmp_path):
    (convert, text), chance, path = saved, random.Random(0), tmp_path / "model"
    X, spans = (
        orders(40)[0].drop(columns=UNSETTLED),
        [m.span() for m in re.finditer(r"-?\d[\d.eE+-]*", text.split("parameters:")[0])],
    )
    n_refused = 0
    for trial in range(N_TRIALS):
        start, stop = chance.choice(spans)
        stop += chance.randrange(60) * (trial % 4 == 0)
        path.write_text(text[:start] + chance.choice(ODD) + text[stop:])
        try:
            model = convert(path)
        except ValueError as error:
            assert re.search(
                "damaged|no equal|Pass X|zero_as_missing|linear_tree|does not know",
                str(error),
            )
            n_refused += 1
            continue
        try:
            assert len(model.predict(X)) == len(model.shap_values(X)) == 40
        except ValueError as error:
            assert re.search(
                "olumn|eature", str(error)
            )  # It may now describe other columns.
    assert N_TRIALS / 4 < n_refused < N_TRIALS


def test_a_file_that_is_cut_short_or_foreign_is_refused(saved, tmp_path):
    (convert, text), path = saved, tmp_path / "model"
    for content in (
        b"",
        b"\xff\x00",
        b"[" * 99_999,
        *(text[: len(text) * k // 9].encode() for k in range(9)),
    ):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="or it is damaged"):
            convert(path)


def test_a_file_needs_neither_library(saved, tmp_path):
    (convert, text), path = saved, tmp_path / "model"
    path.write_text(text)
    code = (
        "import sys; sys.modules.update(lightgbm=None, xgboost=None); import sklearn_ftrl; "
        f"print(sklearn_ftrl.convert.{convert.__name__}(sys.argv[1]).n_iter_)"
    )
    assert (
        subprocess.check_output([sys.executable, "-c", code, path], text=True).strip()
        == "2"
    )
