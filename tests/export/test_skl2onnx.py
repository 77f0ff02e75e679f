"""skl2onnx converts pipelines that hold this package's estimators."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone, is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import (
    BaggingClassifier,
    RandomForestRegressor,
    StackingClassifier,
    VotingRegressor,
)
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsOneClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import sklearn_ftrl as sf
from sklearn_ftrl.export import register_converters
from tests.export.support import assert_outputs_match, numbers, onnxruntime, run
from tests.features.support import memos

# Its releases can lag behind scikit-learn's, and then fail at import.
skl2onnx = pytest.importorskip("skl2onnx", exc_type=ImportError)
pd = pytest.importorskip("pandas")
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
register_converters()

X, Y = numbers()
LABELS = np.array(["low", "middle", "high"])[np.digitize(Y, [-0.5, 0.5])]
MODELS = [
    sf.GBDTClassifier(n_estimators=5),
    sf.GBDTRegressor(n_estimators=5),
    sf.FTRLClassifier(),
    sf.FTRLClassifierCV(),
    sf.FTRLRegressor(),
    sf.RpropClassifier(max_iter=10),
    sf.RpropRegressor(max_iter=10),
    make_pipeline(sf.LeafEncoder(sf.GBDTClassifier(n_estimators=5)), sf.FTRLClassifier()),
]
FRAME = pd.DataFrame(
    {
        "city": np.array(list("abcdefgh"), object)[
            np.digitize(X[:, 0], np.arange(-3, 4) / 2)
        ],
        "store": np.digitize(X[:, 1], np.arange(-3, 4) / 2),
        "price": X[:, 2],
    }
).astype({"city": object})


def by_column(frame):
    return {name: frame[[name]].to_numpy() for name in frame}


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
def test_every_estimator_converts_after_a_scaler(model, dtype):
    rows, classifies = X.astype(dtype), is_classifier(model)
    pipeline = make_pipeline(StandardScaler(), clone(model))
    pipeline.fit(rows, LABELS if classifies else Y)
    options = {"zipmap": False} if classifies else None
    onnx_model = skl2onnx.to_onnx(pipeline, rows[:1], options=options)
    outputs = run(onnx_model, {"X": rows})
    assert outputs[-1].dtype == dtype
    assert_outputs_match(pipeline, rows, outputs, 1e-5)


@pytest.mark.parametrize("y", [LABELS, Y > 0])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_probabilities_are_dictionaries_by_default(y, dtype):
    rows = X.astype(dtype)
    model = sf.GBDTClassifier(n_estimators=5).fit(rows, y)
    _, dictionaries = run(skl2onnx.to_onnx(model, rows[:1]), {"X": rows})
    found = [[row[label] for label in model.classes_.tolist()] for row in dictionaries]
    assert_allclose(found, model.predict_proba(rows), atol=1e-6)


def test_a_frame_passes_through_a_column_transformer():
    frame = FRAME.astype({"price": np.float32})
    columns = make_column_transformer(
        (OneHotEncoder(), ["city", "store"]), (StandardScaler(), ["price"])
    )
    pipeline = make_pipeline(columns, sf.FTRLRegressor()).fit(frame, Y)
    outputs = run(skl2onnx.to_onnx(pipeline, frame[:1]), by_column(frame))
    assert_outputs_match(pipeline, frame, outputs, 1e-6)


def test_leaves_of_string_and_integer_categories_feed_ftrl():
    trees = sf.GBDTRegressor(n_estimators=5, categorical_features=["store"])
    seen = FRAME.assign(city=FRAME["city"].mask(FRAME["city"] == "a"))
    pipeline = make_pipeline(sf.LeafEncoder(trees), sf.FTRLRegressor()).fit(seen, Y)
    options = {id(pipeline[0]): {"missing_text": "a"}}
    onnx_model = skl2onnx.to_onnx(pipeline, FRAME[:1], options=options)
    assert_outputs_match(pipeline, seen, run(onnx_model, by_column(FRAME)), 1e-6)


def test_our_trees_and_scikit_learns_share_a_graph():
    rows = np.float32(X)
    forest = RandomForestRegressor(3, max_depth=3, random_state=0)
    vote = VotingRegressor([("ours", sf.GBDTRegressor(n_estimators=5)), ("theirs", forest)])
    outputs = run(skl2onnx.to_onnx(vote.fit(rows, Y), rows[:1]), {"X": rows})
    assert_outputs_match(vote, rows, outputs, 1e-6)


CLASSIFIERS = [model for model in MODELS if is_classifier(model)]
TREES, LINEAR = CLASSIFIERS[:2]
SCALED = make_pipeline(StandardScaler(), LINEAR)


def stack(*members, method="decision_function", **settings):
    named = [(f"member{i}", member) for i, member in enumerate(members)]
    return StackingClassifier(named, stack_method=method, cv=2, **settings)


def convert_and_run(model, rows, **options):
    options = {id(model): {"zipmap": False, **options}}
    return run(skl2onnx.to_onnx(model, rows[:1], options=options), {"X": rows})


@pytest.mark.parametrize("y", [Y > 0, LABELS], ids=["binary", "multiclass"])
@pytest.mark.parametrize("model", CLASSIFIERS[:-1], ids=lambda model: type(model).__name__)
def test_raw_scores_are_the_decision_function(model, y):
    model = clone(model).fit(X, y)
    labels, scores = convert_and_run(model, X, raw_scores=True)
    expected = model.decision_function(X)
    expected = np.c_[-expected, expected] if expected.ndim == 1 else expected
    assert_allclose(scores, expected, atol=1e-6)
    assert (labels == model.predict(X)).all()


@pytest.mark.parametrize(
    ("y", "dtype"),
    [(Y > 0, np.float32), (LABELS, np.float64)],
    ids=["binary", "multiclass"],
)
@pytest.mark.parametrize(
    "ensemble",
    [
        *(CalibratedClassifierCV(model, cv=2) for model in CLASSIFIERS),
        CalibratedClassifierCV(GridSearchCV(LINEAR, {"tol": [0.1]}, cv=2), cv=2),
        CalibratedClassifierCV(stack(LINEAR, final_estimator=SCALED), cv=2),
        CalibratedClassifierCV(BaggingClassifier(SCALED, 2, random_state=0), cv=2),
        stack(*CLASSIFIERS),
        stack(*CLASSIFIERS, method="predict_proba"),
        stack(
            SCALED,
            stack(TREES, final_estimator=LINEAR),
            passthrough=True,
            final_estimator=LINEAR,
        ),
    ],
)
def test_calibration_and_stacking_predict_alike(ensemble, y, dtype):
    rows = X.astype(dtype)
    model = clone(ensemble).fit(rows, y)
    assert_outputs_match(model, rows, convert_and_run(model, rows), 1e-4)


def test_one_against_one_breaks_ties_by_the_scores():
    model = OneVsOneClassifier(make_pipeline(StandardScaler(), TREES))
    model.fit(X, np.digitize(Y, [-0.5, 0.5]))
    # Not through `run`, whose check refuses the shape that skl2onnx declares for the labels.
    onnx_model = skl2onnx.to_onnx(model, X[:1], options={"zipmap": False})
    labels, _ = onnxruntime.InferenceSession(onnx_model.SerializeToString()).run(
        None, {"X": X}
    )
    assert (labels.ravel() == model.predict(X)).all()


def test_a_stack_that_skl2onnx_gives_too_many_columns_is_refused():
    model = stack(LINEAR, LogisticRegression()).fit(X, Y > 0)
    with pytest.raises(ValueError, match="stack_method='predict_proba'"):
        skl2onnx.to_onnx(model, X[:1])


def test_float32_inputs_that_merge_values_are_refused():
    model = sf.GBDTRegressor(n_estimators=5).fit(X + 1e6, Y)
    with pytest.raises(ValueError, match="float32 rounds together"):
        skl2onnx.to_onnx(model, np.float32(X[:1]))


def test_the_hasher_and_old_operator_sets_are_refused():
    hashed = make_pipeline(sf.FieldHasher(n_features=8), sf.FTRLRegressor()).fit(X, Y)
    with pytest.raises(TypeError, match="FieldHasher cannot be exported"):
        skl2onnx.to_onnx(hashed, X[:1])
    trees = sf.GBDTRegressor(n_estimators=2).fit(X, Y)
    with pytest.raises(ValueError, match="needs target_opset"):
        skl2onnx.to_onnx(trees, X[:1], target_opset={"": 17, "ai.onnx.ml": 2})


def test_isotonic_calibration_is_refused():
    model = CalibratedClassifierCV(SCALED, method="isotonic", cv=2).fit(X, Y > 0)
    with pytest.raises(ValueError, match="method='sigmoid'"):
        skl2onnx.to_onnx(model, X[:1])


@pytest.mark.parametrize("model", MODELS[:3:2], ids=["trees", "FTRL"])
def test_text_converts(model):
    frame, y = memos(300)
    frame = frame.assign(title=frame["memo"].to_numpy()[::-1]).astype(object)
    model = clone(model).fit(frame, y)
    onnx_model = skl2onnx.to_onnx(model, frame[:1], options={"zipmap": False})
    assert_outputs_match(model, frame, run(onnx_model, by_column(frame)), 1e-5)
