"""One matrix, one seed, weights as repeats, and fits that are all or nothing."""

import copy
import pickle

import joblib
import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge

from sklearn_ftrl._base.persistence import fields_of
from sklearn_ftrl._kernels.base import runtime
from sklearn_ftrl._kernels.linear import ftrl_pass
from sklearn_ftrl._linear import stream as _ftrl_stream
from sklearn_ftrl._linear import visits as _ftrl_visits
from tests.linear.support import (
    ONE_PASS,
    assert_same_model,
    build,
    data,
    every_model,
    stream,
)
from tests.support import MATRIX_FORMS, raw_scores

FORMS = MATRIX_FORMS | {
    "float32": np.float32,
    "csr_float32": lambda X: sp.csr_array(X, dtype=np.float32),
    "backwards": lambda X: X[::-1, ::-1].copy()[::-1, ::-1],
}


@every_model
def test_the_defaults_learn_as_well_as_a_batch_solver(name):
    solver = {"squared_error": Ridge(), "poisson": PoissonRegressor(alpha=0)}
    ours, theirs = (
        model.fit(*data(name)).score(*data(name, seed=1))
        for model in (build(name), solver.get(name, LogisticRegression()))
    )
    assert ours > theirs - 0.02 > 0.5


@every_model
@pytest.mark.parametrize("shuffle", [True, False])
def test_every_form_of_a_matrix_gives_one_model(name, shuffle):
    X, y = data(name, n_rows=600)
    expected = build(name, shuffle=shuffle).fit(X, y)
    for form in FORMS.values():
        model = build(name, shuffle=shuffle).fit(form(X), y)
        assert_same_model(model, expected)
        for rows in (X, X[:1]):
            np.testing.assert_array_equal(
                raw_scores(model, form(rows)), raw_scores(expected, rows)
            )


@every_model
@pytest.mark.parametrize("power", [-0.5, -0.7])
def test_every_instruction_set_gives_one_model(name, power, simd_level):
    model = build(name, learning_rate_power=power).fit(*data(name))
    runtime.set_simd_level("baseline")
    assert_same_model(model, build(name, learning_rate_power=power).fit(*data(name)))


@every_model
@pytest.mark.parametrize("seed", range(3))
def test_every_batching_of_a_stream_gives_one_model(name, seed):
    X, y = data(name)
    random = np.random.default_rng(seed)
    weights = random.integers(0, 4, len(y)) / 2
    weights[:2] = 0
    cuts = [1, *np.unique(random.integers(2, len(y), 20))]
    sampling = {"negative_sampling_rate": 0.5} if name in ("binary", "grid") else {}
    whole = build(name, **ONE_PASS, **sampling).fit(X, y, weights)

    batched = stream(build(name, **sampling), sp.csr_array(X), y, weights, cuts)

    assert_same_model(batched, whole)
    assert batched.progressive_loss_ == whole.progressive_loss_


@every_model
def test_weights_are_repeats_in_any_order(name):
    X, y = data(name)
    random = np.random.default_rng(0)
    counts = random.integers(0, 4, len(y))
    rows = random.permutation(np.arange(len(y)).repeat(counts))
    X[counts == 0] = 1e300
    weighted, repeated = build(name).fit(X, y, counts), build(name).fit(X[rows], y[rows])
    assert_same_model(weighted, repeated)
    assert weighted.progressive_loss_ == repeated.progressive_loss_


@every_model
def test_the_seed_changes_the_model(name):
    first, second = (build(name, random_state=seed).fit(*data(name)) for seed in (0, 1))
    assert not np.array_equal(first.coef_, second.coef_)


@every_model
@pytest.mark.parametrize("method", ["fit", "warm_start", "partial_fit"])
def test_an_interruption_leaves_the_model_as_it_was(name, method, monkeypatch):
    X, y = data(name)
    model = build(name, warm_start=method == "warm_start").fit(X, y)
    before, learn, calls = copy.deepcopy(model), ftrl_pass.learn, []

    def interrupt_third_call(*arguments):
        calls.append(learn(*arguments))
        if len(calls) == 3:
            raise KeyboardInterrupt

    monkeypatch.setattr(ftrl_pass, "learn", interrupt_third_call)
    monkeypatch.setattr(_ftrl_visits, "MAX_BLOCK_ROWS", 600)
    monkeypatch.setattr(_ftrl_stream, "IN_PLACE_WORK", 1000)
    with pytest.raises(KeyboardInterrupt):
        model.partial_fit(X, y) if method == "partial_fit" else model.fit(X, y)

    assert_same_model(model, before)
    assert model.progressive_loss_ == before.progressive_loss_


@every_model
@pytest.mark.parametrize("beta", [0.1, 5.0])
def test_an_interrupted_small_batch_is_learned_whole(name, beta, monkeypatch):
    X, y = data(name)
    model = stream(build(name, beta=0.1), X, y).set_params(beta=beta)
    expected, learn = copy.deepcopy(model).partial_fit(X, y), ftrl_pass.learn

    def interrupt(*arguments):
        learn(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(ftrl_pass, "learn", interrupt)
        with pytest.raises(KeyboardInterrupt):
            model.partial_fit(X, y)

    np.testing.assert_equal(fields_of(model._model.state), fields_of(expected._model.state))
    assert_same_model(model.partial_fit(X, y), expected.partial_fit(X, y))


@every_model
def test_a_bad_last_row_rejects_the_whole_batch(name):
    X, y = data(name)
    model = stream(build(name), X, y)
    before = copy.deepcopy(model)
    X[-1, -1] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        model.partial_fit(X, y)
    assert_same_model(model, before)

    untrained = build(name)
    with pytest.raises(ValueError, match="NaN"):
        stream(untrained, X, y)
    assert vars(untrained) == vars(build(name))


@every_model
def test_a_saved_model_goes_on_as_if_never_stopped(name, tmp_path):
    X, y = data(name)
    unbroken = stream(build(name, l1_regularization=2.0), X, y)
    half = stream(build(name, l1_regularization=2.0), X[:700], y[:700])
    joblib.dump(half, tmp_path / "model")
    read_only = joblib.load(tmp_path / "model", mmap_mode="r")
    np.testing.assert_array_equal(read_only.predict(X), half.predict(X))
    X.flags.writeable = y.flags.writeable = False

    for restored in (pickle.loads(pickle.dumps(half)), read_only, half.sparsify()):
        assert_same_model(restored.partial_fit(X[700:], y[700:]), unbroken)


@pytest.mark.parametrize("n_earlier", [17, 30])
def test_a_young_stream_is_as_it_was_after_an_interrupted_batch(n_earlier, monkeypatch):
    X, y = data("binary")
    X = sp.csr_array(np.c_[X, np.eye(len(y), 40)])
    model = stream(build("binary"), X[:n_earlier], y[:n_earlier])
    before, learn = pickle.dumps(model), ftrl_pass.learn

    def learn_and_interrupt(*arguments):
        learn(*arguments)
        raise KeyboardInterrupt

    monkeypatch.setattr(ftrl_pass, "learn", learn_and_interrupt)
    with pytest.raises(KeyboardInterrupt):
        model.partial_fit(X[n_earlier:][:5], y[n_earlier:][:5])
    assert pickle.dumps(model) == before
