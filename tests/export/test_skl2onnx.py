"""skl2onnx converts pipelines that hold this package's estimators."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone, is_classifier
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestRegressor, VotingRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import sklearn_ftrl as sf
from sklearn_ftrl.export import register_converters
from tests.export.support import assert_outputs_match, numbers, run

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


def test_the_hasher_and_old_operator_sets_are_refused():
    hashed = make_pipeline(sf.FieldHasher(n_features=8), sf.FTRLRegressor()).fit(X, Y)
    with pytest.raises(TypeError, match="FieldHasher cannot be exported"):
        skl2onnx.to_onnx(hashed, X[:1])
    trees = sf.GBDTRegressor(n_estimators=2).fit(X, Y)
    with pytest.raises(ValueError, match="needs target_opset"):
        skl2onnx.to_onnx(trees, X[:1], target_opset={"": 17, "ai.onnx.ml": 2})
