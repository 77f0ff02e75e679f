"""Every family names what is wrong with its batches, and keeps its earlier model."""

import errno
import importlib
import io
import itertools
import os
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

from sklearn_ftrl import FTRLClassifier, RpropClassifier
from sklearn_ftrl._batches.cache import Cache
from tests.batches.support import cut, linear_data
from tests.trees.helpers import classifier

X, Y, _ = linear_data(2000)
GOOD = cut(X, Y)
TREES, NETWORK = classifier(n_estimators=2), RpropClassifier(hidden_layer_sizes=())


def family_name(model):
    return type(model).__name__


def one_generator():
    generator = (batch for batch in GOOD)
    return lambda: generator


def changing(change):
    """Return a source whose third pass and later ones are changed."""
    passes = itertools.count()
    return lambda: GOOD if next(passes) < 2 else change(GOOD)


def frame(names):
    return pd.DataFrame(X[:, :2], columns=list(names))


FAULTS = {
    "generator": (lambda: iter(GOOD), TypeError, "spent after one pass"),
    "spent": (one_generator, ValueError, "partly spent"),
    "dried_up": (lambda: changing(lambda _: []), ValueError, "spent generator"),
    "shorter": (lambda: changing(lambda b: b[:-1]), ValueError, "changed.*batch 4"),
    "longer": (lambda: changing(lambda b: b + b), ValueError, "changed.*batch 5"),
    "other_X": (lambda: changing(lambda _: cut(-X, Y)), ValueError, "changed"),
    "other_y": (lambda: changing(lambda _: cut(X, 1 - Y)), ValueError, "changed"),
    "width": (lambda: [*GOOD, (X[:, :3], Y)], ValueError, "batch 5: X has 3 features"),
    "names": (
        lambda: [(frame("ab"), Y), (frame("ba"), Y)],
        ValueError,
        "(?s)batch 1.*order",
    ),
    "length": (lambda: [(X, Y[:5])], ValueError, "batch 0.*inconsistent"),
    "weights": (lambda: [(X, Y, -Y)], ValueError, "negative"),
    "label_types": (lambda: [(X, Y), (X, Y.astype(str))], ValueError, "two types"),
    "one_class": (lambda: cut(X, 0 * Y), ValueError, "one class"),
    "nothing": (lambda: [(X[:0], Y[:0]), (X, Y, 0 * Y)], ValueError, "no rows"),
    "no_tuples": (lambda: (X, Y), TypeError, "must be a tuple"),
    "no_iterable": (lambda: 3, TypeError, "Pass a list"),
}


@pytest.mark.parametrize("model", [TREES, NETWORK, FTRLClassifier()], ids=family_name)
def test_a_faulty_source_is_explained_and_nothing_is_lost(model):
    model = clone(model).fit_batches(GOOD)
    before = model.predict_proba(X)
    for make, kind, message in FAULTS.values():
        with pytest.raises(kind, match=message):
            model.fit_batches(make())
        np.testing.assert_array_equal(model.predict_proba(X), before)


def run_out_of_space(*_):
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


class FullFile(io.BytesIO):
    write = run_out_of_space


@pytest.mark.skipif(not hasattr(os, "posix_fallocate"), reason="space is claimed otherwise")
@pytest.mark.parametrize("model", [TREES, NETWORK], ids=family_name)
@pytest.mark.parametrize(
    "fault", [(os, "posix_fallocate", run_out_of_space), (Cache, "open_file", FullFile)]
)
def test_a_full_disk_is_explained_and_leaves_no_file(model, fault, tmp_path, monkeypatch):
    monkeypatch.setattr(*fault)
    with pytest.raises(OSError, match=r"No space.*cache_dir") as caught:
        clone(model).fit_batches(GOOD, cache_dir=tmp_path)
    assert caught.value.errno == errno.ENOSPC
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(not os.path.exists("/proc/self/maps"), reason="needs Linux")
@pytest.mark.parametrize("model", [TREES, NETWORK], ids=family_name)
def test_the_cache_lies_in_the_chosen_folder_until_the_fit_ends(model, tmp_path):
    def is_mapped():
        with open("/proc/self/maps") as maps:
            return str(tmp_path) in maps.read()

    during = []

    def scorer(*_):
        during.append(is_mapped())
        return 0.0

    model = clone(model).set_params(scoring=scorer).fit_batches(GOOD, cache_dir=tmp_path)
    assert during and all(during)
    assert not is_mapped() and not list(tmp_path.iterdir())


def test_options_that_cannot_work_are_refused(tmp_path):
    with pytest.raises(NotADirectoryError, match="cache_dir"):
        classifier().fit_batches(GOOD, cache_dir=tmp_path / "absent")
    with pytest.raises(ValueError, match="needs boost_by='layer'"):
        classifier().fit_batches(GOOD, rows_per_layer=100)
    with pytest.raises(ValueError, match="no cache"):
        classifier(boost_by="layer").fit_batches(GOOD, rows_per_layer=9, cache_dir=tmp_path)


def test_a_missing_dask_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    monkeypatch.delitem(sys.modules, "sklearn_ftrl.dask", raising=False)
    with pytest.raises(ImportError, match=r'pip install "\.\[dask\]"'):
        importlib.import_module("sklearn_ftrl.dask")
