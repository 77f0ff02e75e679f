"""What a release stored opens, predicts as it did, and goes on learning as it would have."""

import pickle
import subprocess
import sys

import numpy as np
import pytest
import scipy.sparse as sp

from sklearn_ftrl import GBDTRanker, load
from tests.storage.released import NAMES, all_answers, case_of, go_on
from tests.storage.specimens import STORE

STORED = sorted([*STORE.glob("release-*/*.model"), *STORE.glob("release-*/*.pickle")])


def read_pickle(path):
    pytest.importorskip(
        "numpy._core", reason="this NumPy cannot read the pickles of NumPy 2"
    )
    return path.read_bytes()


def test_the_last_release_left_a_pickle_of_every_case():
    assert {path.stem for path in STORE.glob("release-8421484/*.pickle")} == set(NAMES)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("path", STORED, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_a_released_model_predicts_and_goes_on_learning(path):
    model = load(path) if path.suffix == ".model" else pickle.loads(read_pickle(path))
    name, case = path.stem, case_of(path.stem)
    with np.load(path.with_name("answers.npz")) as stored:
        expected, continued = stored[name], stored.get(f"{name}, continued")
    # The tolerances allow for another platform's BLAS and exponential.
    np.testing.assert_allclose(all_answers(model, case), expected, rtol=1e-12)
    if continued is not None:
        # New trees send a gap that training lacked to the heavier child, not to the left.
        is_compared = np.ones(len(continued), bool)
        if name.startswith("trees") and path.parent.name == "release-0.1.0":
            is_compared = ~np.isnan(
                sp.csr_array(model._features.transform(case.rows)).sum(axis=1)
            )
            model = with_released_choices(model, name)
        if isinstance(model, GBDTRanker):  # What "auto" stood for in its release.
            model.set_params(
                l2_regularization=20, max_features=model.params_["max_features"]
            )
        found = all_answers(go_on(model, case), case)
        if name in ("trees_cox", "trees_aft"):
            # New trees follow today's survival losses, which allow for tied times.
            np.testing.assert_allclose(found, continued, atol=0.25)
            assert not np.allclose(found, expected)
            return
        if name == "trees_bands":  # A warm start calibrates its bands anew, in today's way.
            assert (found[:, 1] < found[:, 2]).all()
            found, continued, expected = found[:, 0], continued[:, 0], expected[:, 0]
        np.testing.assert_allclose(found[is_compared], continued[is_compared], 1e-6)
        assert is_compared.any()
        assert not np.allclose(continued, expected)


def with_released_choices(model, name):
    """Set what "auto" stood for in the release, where it now chooses otherwise."""
    choices = {
        "trees_poisson": {"min_node_weight": 0.8, "max_delta_step": 1.5},
        "trees_quantile": {"min_node_weight": 0.1, "max_leaf_nodes": 8},
    }
    return model.set_params(**choices[name]) if name in choices else model


def test_a_released_pickle_opens_in_a_process_that_has_imported_nothing():
    code = "import pickle, sys; print(pickle.load(sys.stdin.buffer).n_features_in_)"
    pickled = read_pickle(STORE / "release-0.1.0" / "trees_frame.pickle")
    run = subprocess.run(
        [sys.executable, "-c", code],
        input=pickled,
        capture_output=True,
        cwd=STORE.parents[2],
    )
    assert run.stdout.split() == [b"10"], run.stderr
