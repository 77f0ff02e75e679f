"""The two blends."""

from typing import Any, NoReturn

from sklearn_ftrl._base.parameters import check_choice
from sklearn_ftrl._blend.model import BlendModel
from sklearn_ftrl._blend.settings import REGRESSION_LOSSES, BlendSettings
from sklearn_ftrl._blend.train import run_trial, train
from sklearn_ftrl._estimator import Classifier, Estimator, Regressor, with_parameters
from sklearn_ftrl._features.docs import INDENTED_COLUMN_PARAMETERS
from sklearn_ftrl._targets.reals import Reals
from sklearn_ftrl._training import Family
from sklearn_ftrl._trees.regressor import GBDTRegressor
from sklearn_ftrl._trees.settings import LOG_LINK_LOSSES, regression_target

SHARED_DOC = f"""\
time_limit : float, default=None
        The seconds that `fit` may take. Members are tried in order of their gain for their cost,
        while time remains. With None, all are tried and the fit is repeatable.
    {INDENTED_COLUMN_PARAMETERS}
    validation_fraction : float, default=0.2
        The share of the rows in each fold.
    validation_split : {{"auto", "random", "last"}}, default="auto"
        Hold out random rows, or the latest. "auto" takes the latest if the rows run in time.
    n_jobs : int, default=None
        The number of threads; None means all cores. It changes a model only through
        ``time_limit``.
    random_state : int, RandomState or None, default=0
        Seeds the folds and the members.
    verbose : int, default=0
        1 shows a progress bar, and then prints the model's `explain.report`.

    Attributes
    ----------
    weights_ : dict
        The weight of each member that was kept, by name. They add up to 1.
    validation_score_ : ndarray of shape (n_iter + 1,)
        The negative held-out loss of a constant, and of the blend after each member was tried.
    n_iter_ : int
        The number of members that were tried.
    params_ : dict
        What each "auto" chose.
    n_features_in_ : int
        The number of columns of X.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if X had any."""

_USE_TREES = "Use GBDTClassifier or GBDTRegressor"
# What people ask of the trees, and a blend cannot give.
REFUSALS = {
    **dict.fromkeys(
        ("shap_values", "expected_value_"),
        f"exact Shapley values. {_USE_TREES}, or shap.PermutationExplainer on its predictions",
    ),
    "feature_importances_": "importances of its own. Use sklearn.inspection.permutation_importance",
    **dict.fromkeys(
        ("fit_batches", "partial_fit"), f"way to learn in batches. {_USE_TREES}"
    ),
}


@with_parameters
class BaseBlend(Estimator):
    """The weighted sum of the raw scores of unlike models."""

    _family, _model_class = Family(BlendSettings, train, run_trial), BlendModel

    time_limit: float | None = None
    categorical_features: Any = "from_dtype"
    date_features: Any = "auto"
    text_features: Any = "auto"
    offset_column: Any = None
    validation_fraction: float = 0.2
    validation_split: str = "auto"
    n_jobs: int | None = None
    random_state: Any = 0
    verbose: int = 0

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def __getattr__(self, name: str) -> NoReturn:
        if name in REFUSALS:
            raise AttributeError(f"A blend has no {REFUSALS[name]}.")
        return object.__getattribute__(self, name)  # type: ignore[misc]

    def _require_batch_training(self) -> NoReturn:
        raise TypeError(f"A blend has no {REFUSALS['fit_batches']}.")

    @property
    def weights_(self) -> dict[str, float]:
        """The weight of each member that was kept."""
        return {one.name: one.weight for one in self._fitted().model.members if one.weight}


@with_parameters
class BlendClassifier(Classifier, BaseBlend):
    __doc__ = f"""Several kinds of trees, a network and FTRL, weighed on held-out rows.

    It takes whatever `GBDTClassifier` takes, and several times its time.

    Parameters
    ----------
    loss : {{"log_loss"}}, default="log_loss"
        Logistic for two classes, and softmax for more.
    class_weight : dict, list or "balanced", default=None
        A factor on each class's sample weights, in the held-out loss too.
    {SHARED_DOC}
    classes_ : ndarray of shape (n_classes,)
        The sorted labels.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from sklearn_ftrl import BlendClassifier
    >>> X, y = load_wine(return_X_y=True)
    >>> BlendClassifier().fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.9
    True
    """

    loss: str = "log_loss"
    class_weight: Any = None


@with_parameters
class BlendRegressor(Regressor, BaseBlend):
    __doc__ = f"""Several kinds of trees, a network and FTRL, weighed on held-out rows.

    It takes whatever `GBDTRegressor` takes, and several times its time.

    Parameters
    ----------
    loss : {{"squared_error", "absolute_error", "poisson", "gamma", "tweedie"}}
        The default is the squared error. The last three model the logarithm of the mean, without
        the network; Tweedie's power is 1.5.
    {SHARED_DOC}
    n_outputs_ : int
        The number of columns of y.

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> from sklearn_ftrl import BlendRegressor
    >>> X, y = make_friedman1(300, noise=1, random_state=0)
    >>> BlendRegressor().fit(X[:150], y[:150]).score(X[150:], y[150:]) > 0.7
    True
    """

    loss: str = "squared_error"

    predict_interval = GBDTRegressor.predict_interval

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = (
            isinstance(self.loss, str) and self.loss in LOG_LINK_LOSSES
        )
        return tags

    def _blank_target(self) -> Reals:
        return regression_target(
            check_choice("loss", self.loss, REGRESSION_LOSSES), 0.5, 1.5
        )
