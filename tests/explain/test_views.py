"""The text view, the table and the displays."""

import sys
from string import ascii_lowercase

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from sklearn_ftrl import (
    FTRLClassifier,
    FTRLRegressor,
    GBDTClassifier,
    GBDTRegressor,
    LeafEncoder,
    RpropRegressor,
)
from sklearn_ftrl.explain import (
    ImportanceDisplay,
    PredictionDisplay,
    TrainingCurveDisplay,
    TreeDisplay,
    tree_table,
    tree_text,
)
from tests.explain.support import numbers, shop

plt = pytest.importorskip("matplotlib.pyplot")
pd = pytest.importorskip("pandas")

X, SCORE = numbers()
CLASSES = np.array(["low", "mid", "high"])[np.digitize(SCORE, [-0.7, 0.7])]
STUMP = {"n_estimators": 1, "grow_policy": "leafwise", "max_leaf_nodes": 2}


@pytest.fixture(autouse=True)
def figures_render_and_close():
    plt.switch_backend("agg")
    yield
    for number in plt.get_fignums():
        plt.figure(number).canvas.draw()
    plt.close("all")


@pytest.fixture(scope="module")
def model():
    return GBDTRegressor(n_estimators=10, grow_policy="leafwise").fit(*shop())


def conditions(column, is_high, **settings):
    """Return a stump's conditions, for the rows of low and then of high targets."""
    frame = pd.DataFrame({"c": list(column) * 30})
    stump = GBDTRegressor(**STUMP | settings).fit(frame, np.tile(is_high, 30))
    _, *lines = tree_text(stump).splitlines()
    lines.sort(key=lambda line: "value -" not in line)
    return [line[3:].partition(": leaf")[0] for line in lines]


@pytest.mark.parametrize(
    ("column", "is_high", "expected"),
    [
        ([1, 2, np.nan], [0, 1, 1], ["c ≤ 1.5", "c > 1.5 or missing"]),
        ([1, 2, np.nan], [0, 0, 1], ["c is not missing", "c is missing"]),
        ([20240101, 20240102, np.nan], [0, 1, 0], ["c ≤ 20240101.5 or missing", "c > 20240101.5"]),
        (["a", "b", "c", None], [0, 1, 0, 0], ["c ≠ b", "c = b"]),
        (["a", "b", "c", None], [0, 1, 0, 1], ["c in {a, c}", "c not in {a, c}"]),
        (
            pd.to_datetime(["2024-03-01", "2024-03-03", None]),
            [0, 1, 0],
            ["c ≤ 2024-03-02 or missing", "c > 2024-03-02"],
        ),
    ],
)  # fmt: skip
def test_a_split_is_told_in_the_columns_own_terms(column, is_high, expected):
    assert conditions(column, is_high) == expected


def test_zeros_are_told_with_the_missing_values():
    told = conditions([0, 1, 2], [1, 0, 1], zero_as_missing=True)
    assert told == ["c ≤ 1.5", "c > 1.5 or 0 or missing"]


def test_a_split_on_target_statistics_lists_few_levels_and_names_many():
    few = conditions(ascii_lowercase, [1, *[0] * 24, 1])
    assert few == ["c not in {a, z}", "c in {a, z}"]
    assert conditions(ascii_lowercase, [0, 1] * 13)[0] == "c not in {b, d, f and 10 more}"


def test_the_table_names_pairs_and_the_effects_of_classes():
    rng = np.random.default_rng(0)
    codes = rng.integers(12, size=(1500, 2))
    pairs = GBDTClassifier(n_estimators=3, categorical_features=[0, 1])
    pairs.fit(codes, rng.integers(3, size=(12, 12))[tuple(codes.T)])
    assert "effect_2(a × b)" in tree_table(pairs, feature_names=["a", "b"])["feature"]


def test_the_text_has_a_line_per_node_down_to_a_depth(model):
    assert len(tree_text(model, 3).splitlines()) == (tree_table(model)["tree"] == 3).sum()
    assert len(tree_text(model, max_depth=1).splitlines()) == 3


@pytest.mark.parametrize("strategy", ["tree_per_class", "diagonal_hessian"])
def test_walking_the_table_gives_the_prediction(strategy):
    trees = GBDTClassifier(n_estimators=2, multiclass_strategy=strategy).fit(X, CLASSES)
    table = pd.DataFrame(tree_table(trees))
    row, scores = X[np.isnan(X).any(axis=1)][0], trees._model.forest.bias.copy()
    for _, nodes in table.groupby("tree"):
        node = nodes.iloc[0]
        while node.left >= 0:
            value = row[int(node.feature[1:])]
            goes_left = node.missing_left if np.isnan(value) else value <= node.threshold
            node = nodes.iloc[node.left if goes_left else node.right]
        values = node.filter(like="value").to_numpy(float)
        scores += values * (np.arange(3) == node.output) if "output" in node else values
    assert_allclose(scores, trees.decision_function([row])[0])


def test_importances_are_ranked_by_gain_or_by_shapley_values(model):
    frame, _ = shop()
    mean_shap = abs(model.shap_values(frame)).mean(axis=0)
    for rows, expected in [(None, model.feature_importances_), (frame, mean_shap)]:
        display = ImportanceDisplay.from_estimator(model, rows, max_display=3)
        order = np.argsort(-expected)[:3]
        assert display.names == list(frame.columns[order])
        assert_allclose([bar.get_width() for bar in display.ax_.patches], expected[order])


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_the_waterfall_ends_at_the_prediction(model, library):
    frame, _ = shop(library=library)
    row = int(np.flatnonzero(shop()[0]["city"].isna())[0])
    display = PredictionDisplay.from_estimator(model, frame, row=row)
    last = display.ax_.patches[-1]
    assert last.get_x() + last.get_width() == pytest.approx(model.predict(frame)[row])
    assert {"city = missing", f"size = {frame['size'][row]}"} <= set(display.labels)


@pytest.mark.parametrize("kind", [GBDTClassifier, FTRLClassifier])
def test_sparse_rows_and_several_classes_are_drawn(kind):
    rows = sp.coo_array(np.nan_to_num(X))
    fitted = kind().fit(rows, CLASSES)
    display = PredictionDisplay.from_estimator(fitted, rows, row=2, max_display=1)
    assert display.measure == f"logit of class {fitted.predict(rows)[2]}"
    assert "other column" in display.labels[1]
    total = display.expected_value + display.contributions.sum()
    assert total == pytest.approx(fitted.decision_function(rows)[2].max())
    by_form = [ImportanceDisplay.from_estimator(fitted, r) for r in (rows, rows.toarray())]
    assert_allclose(by_form[0].importances, by_form[1].importances)


@pytest.mark.parametrize("kind", [GBDTRegressor, FTRLRegressor])
def test_the_waterfall_is_in_the_units_of_the_fitted_loss(kind):
    rows, counts = [[0], [1]] * 20, [1, 5] * 20
    for fitted, later, measure in [
        ("poisson", "squared_error", "logarithm of the prediction"),
        ("squared_error", "poisson", "prediction"),
    ]:
        regressor = kind(loss=fitted).fit(rows, counts).set_params(loss=later)
        assert PredictionDisplay.from_estimator(regressor, rows).measure == measure


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    ("estimator", "y", "sign"),
    [
        (GBDTRegressor(n_estimators=9, scoring="r2"), SCORE, 1),
        (FTRLClassifier(), CLASSES, -1),
        (RpropRegressor(max_iter=9), SCORE, -1),
    ],
)
def test_curves_show_the_recorded_scores_and_the_best(estimator, y, sign):
    estimator.set_params(early_stopping=True).fit(np.nan_to_num(X), y)
    _, ax = plt.subplots()
    train, validation, best = TrainingCurveDisplay.from_estimator(
        estimator, ax=ax
    ).ax_.lines
    assert_array_equal(train.get_ydata(), sign * estimator.train_score_)
    assert_array_equal(validation.get_ydata(), sign * estimator.validation_score_)
    assert best.get_xdata() == estimator.validation_score_.argmax()
    assert len(plt.get_fignums()) == 1


def test_a_trees_labels_fit_the_figure_and_do_not_overlap(model):
    display = TreeDisplay.from_estimator(model, max_depth=None)
    display.figure_.canvas.draw()
    boxes = [text.get_window_extent() for text in display.ax_.texts]
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)
    assert all(display.figure_.bbox.contains(*box.max) for box in boxes)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("a\nb", r"a\nb"),
        ("\r\t\x00\x1b", r"\r\t\x00\x1b"),
        ("\x85\u2028\u202e", r"\x85\u2028\u202e"),
        ("é\xa0_ 00:00:00", "é\xa0_ 00:00:00"),
    ],
)
def test_control_characters_are_written_out(text, shown):
    frame, y = pd.DataFrame({text: [text, "z", "z", None] * 30}), [text, "", "", ""] * 30
    stump = GBDTClassifier(**STUMP).fit(frame, y)
    lines = tree_text(stump).splitlines()
    assert len(lines) == 3
    assert any(f"{shown} = {shown}:" in line for line in lines)
    assert tree_table(stump)["feature"][0].startswith(f"{text} = ")

    tree = TreeDisplay.from_estimator(stump).ax_
    assert f"{shown} = {shown}" in [label.get_text() for label in tree.texts]
    bars = ImportanceDisplay.from_estimator(stump)
    assert (bars.names, bars.ax_.get_yticklabels()[0].get_text()) == ([text], shown)
    waterfall = PredictionDisplay.from_estimator(stump, frame).ax_
    assert waterfall.get_yticklabels()[1].get_text() == f"{shown} = {shown}"
    assert waterfall.get_xlabel() == f"log-odds of class {shown}"


def test_a_model_without_splits_is_drawn():
    flat = GBDTRegressor(n_estimators=1).fit(np.ones((9, 1)), np.arange(9))
    assert len(TreeDisplay.from_estimator(flat).branches) == 1
    assert ImportanceDisplay.from_estimator(flat).names == []
    assert PredictionDisplay.from_estimator(flat, [[1]]).labels == []


def test_requests_that_cannot_be_met_name_the_cause(model):
    frame, _ = shop()
    linear = FTRLClassifier().partial_fit([[0], [1]], [0, 1], classes=[0, 1])
    stump = GBDTRegressor(**STUMP)
    search = GridSearchCV(stump, {"max_depth": [1]}, cv=2).fit(X, SCORE)
    for request, error, cause in [
        (lambda: tree_text(GBDTRegressor()), NotFittedError, "not fitted"),
        (lambda: tree_text(model, 10), ValueError, "0 to 9"),
        (lambda: tree_text(model, feature_names=["a"]), ValueError, "5 columns"),
        (lambda: tree_table(linear), TypeError, "GBDTClassifier"),
        (lambda: tree_table(make_pipeline(model)), TypeError, "last step"),
        (lambda: tree_text(search), TypeError, "its best_estimator_"),
        (lambda: tree_text(LeafEncoder(stump).fit(X, SCORE)), TypeError, "its estimator_"),
        (lambda: PredictionDisplay.from_estimator(linear, [0, 1]), ValueError, r"shape \(2,\)"),
        (lambda: PredictionDisplay.from_estimator(linear, [[0]], output=1), ValueError, "log-odds"),
        (lambda: ImportanceDisplay.from_estimator(linear), TypeError, "rows X"),
        (lambda: TrainingCurveDisplay.from_estimator(linear), ValueError, "X_val"),
        (lambda: PredictionDisplay.from_estimator(model, frame, row=600), ValueError, "row"),
        (lambda: PredictionDisplay.from_estimator(model, frame, output=1), ValueError, "output"),
    ]:  # fmt: skip
        with pytest.raises(error, match=cause):
            request()


def test_a_missing_matplotlib_names_the_extra(model, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with pytest.raises(ImportError, match=r"\.\[plot\]"):
        TreeDisplay.from_estimator(model)
