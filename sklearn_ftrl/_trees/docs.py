"""The descriptions of the parameters and attributes that all the tree estimators have."""

import inspect
from typing import TypeVar

from sklearn_ftrl._features.docs import COLUMN_PARAMETERS

Estimator = TypeVar("Estimator", bound=type)

PARAMETERS = """\
n_models : int, default=1
    The number of unlike models whose scores are averaged, in one forest; 3 is the most
    accurate for its time. The parameters from ``n_estimators`` to ``random_thresholds`` that
    have an "auto" may be lists, with a value for each model; ``max_delta_step`` may not.
n_estimators : int or "auto", default="auto"
    The number of rounds. With "auto" and 40 rows or more, cross-validation finds it in a
    *trial*, and the model is then fitted to all the rows, unless they exceed a million.
learning_rate : float or "auto", default="auto"
    Shrinks each leaf's value. "auto" is 0.1 if ``n_estimators`` is a number, and otherwise
    from 0.05 to 0.4, by the numbers of rows, features and classes.
max_leaf_nodes : int, None or "auto", default="auto"
    The most leaves of a tree; None is no limit. "auto" grows from 8 to 255 with the rows,
    and is less for outer quantiles and rare events.
    It sets no limit on oblivious trees, or on depth-wise ones that have a ``max_depth``.
max_depth : int or None, default=None
    The most splits from the root to a leaf. None is no limit, or 6 for oblivious trees.
grow_policy : {"auto", "leafwise", "depthwise", "oblivious", "mixed"}, default="auto"
    Split the best leaf next, or a layer at a time, or a whole layer by one rule. "mixed"
    takes turns: leaf-wise, leaf-wise with random thresholds, and oblivious to a depth of at most 6.
    "auto" is "mixed", but "leafwise" if you set ``n_estimators`` or a tree's size, or have over
    2,000 features or a list of quantiles. It is "depthwise" if ``boost_by`` or ``refresh_bins``
    is "layer". Every third of several models is oblivious.
boost_by : {"tree", "layer"}, default="tree"
    With "layer", gradients are computed again before each layer, and each layer is a
    boosting step.
pruning : {"pre", "post"}, default="pre"
    Split only for a gain, or grow to full size and then remove the splits that lose.
l1_regularization : float, default=0.0
    The α of the penalty α·abs(v) on each leaf's value.
l2_regularization : float or "auto", default="auto"
    The λ of the penalty ½·λ·v² on each leaf's value. "auto" is 3, or 1 for more than two
    classes, over 2,000 features or automatic random thresholds. It scales with weights below 1,
    and with y under a log link.
tree_complexity : float, default=0.0
    Subtracted from the gain of each split.
min_node_weight : float or "auto", default="auto"
    The least sum of Hessians on each side of a split. "auto" is 0.1, scaled as λ is, and more
    for quantiles and under a log link.
min_samples_leaf : float or None, default=None
    The least sum of sample weights, or number of rows, in a leaf.
max_delta_step : float, None or "auto", default="auto"
    Bounds a leaf's step, before the learning rate. "auto" is 5 for classification and
    under a log link, and no bound otherwise.
center_bias : bool or "unweighted", default=True
    Start from the best constant, not from 0. "unweighted" finds it without ``class_weight``.
max_bins : int or "auto", default="auto"
    The most bins of a feature, up to 65,535. Missing values have one more. "auto" is 255, or
    fewer where each of many classes has few rows.
sketch_eps : float or None, default=None
    Take cuts from a quantile sketch with this rank error, not from exact quantiles.
refresh_bins : {None, "tree", "layer"}, default=None
    Choose the cuts again before each tree or layer, with rows weighted by their Hessians.
zero_as_missing : bool, default=False
    Send zeros, stored or not, along with missing values in a learned direction.
subsample : float or "auto", default="auto"
    The chance that a row takes part in a round. "auto" is 1, except for many classes in many
    rows, and in some of several models.
sampling_method : {"auto", "uniform", "gradient_based"}, default="auto"
    "gradient_based" always takes the rows with large gradients, and weighs up a sample of the
    others. "auto" is that for over seven classes, unless you set ``subsample``.
max_features : float or "auto", default="auto"
    The share of a tree's features that each split chooses from, never a count: 1 is all.
    "auto" is 0.7, or 0.3 for more than two classes unless the automatic thresholds are random, and
    1 for over 2,000 features. It rises to leave a split 4 features.
max_features_per_tree : float or "auto", default="auto"
    The share of the features that each tree may use. "auto" is 0.6, or 1 for more than two
    classes and 0.3 for over 2,000 features. It rises to leave a tree 8 features, and is 1 where
    the automatic thresholds are random.
random_thresholds : bool or "auto", default="auto"
    Offer each split one random threshold for each feature, not all of them. The model is smoother,
    and needs more rounds. "auto" does so for "mixed" trees of automatic length, under 20,000 rows.
{columns}
numeric_crosses : bool or None, default=None
    Add the sums, differences and ratios of the six most useful numeric columns. None adds
    them to all but the first of ``n_models``, and so not to a single model.
linear_features : "auto", None, array-like or dict, default="auto"
    The columns of numbers or dates on which leaves are linear, so that predictions go on beyond
    the training range. A dict damps the lines: it gives how far each goes on in all, in the
    column's units or in days. "auto" gives a regressor a damped trend, if it holds out the latest
    dates and a trend improves their forecasts.
monotonic_cst : array-like or dict, default=None
    For each column, by position or name: 1 for rising, -1 for falling, 0 for free. A
    category must be ordered, or have two levels, which rise in their sorted order.
interaction_cst : {"pairwise", "no_interactions"} or list of lists, default=None
    Groups of columns, by position or name; a path through a tree stays within one group.
    The columns that are not listed form one more.
early_stopping : bool or "auto", default="auto"
    Stop when the validation score stalls, and keep the best round. "auto" does so if
    ``X_val`` is given, or in the trial of ``n_estimators="auto"``.
scoring : str, callable, list, dict or None, default="loss"
    What early stopping watches: the loss, a scikit-learn scorer, or (None) ``score``. A
    scorer receives the numeric matrix that the trees read. Of a list of names or a dict of
    scorers, the first decides and all are recorded.
validation_fraction : float, default=0.2
    The share of rows in each fold of a trial, or held out for early stopping without ``X_val``.
validation_split : {"auto", "random", "last"}, default="auto"
    Hold out random rows, stratified by class, or the last ones: those of the latest dates, if
    X has any. "auto" takes the last if the rows are a series, or a panel of series.
n_iter_no_change : int, default=50
    Stop after this many rounds without improvement.
tol : float, default=0.0
    The least change of the score that counts as an improvement.
time_limit : float or None, default=None
    Seconds after which no more rounds begin. Reading X and a first round are never cut short. A fit
    that reaches it warns, and its ``params_`` give the same model again.
warm_start : bool, default=False
    Keep the fitted trees, and add rounds up to ``n_estimators``.
n_jobs : int or None, default=None
    Threads; None uses all the cores that the process may. It never changes the model.
random_state : int, RandomState or None, default=0
    Seeds the sampling of rows and features, the validation split and category folds.
verbose : int, default=0
    1 shows a progress bar, and then prints the model's `explain.report`."""

ATTRIBUTES = """\
n_iter_ : int
    The number of rounds in the model, those of earlier warm-started fits included.
n_trees_per_iteration_ : int
    The number of trees in a round.
learning_rate_ : float
    The rate that was used.
train_score_, validation_score_ : ndarray
    Scores before the first round and after each; higher is better, so a loss is negated.
    They cover the rounds beyond the best too, and with ``n_estimators="auto"`` they are
    the means of the trial's folds. Empty unless there are validation rows, a scorer or a progress
    bar.
train_scores_, validation_scores_ : dict of ndarray
    The same for each metric, if ``scoring`` is a list or dict.
params_ : dict
    What each "auto" chose. With ``set_params(**params_)``, a fit gives the same model.
feature_importances_ : ndarray of shape (n_features,)
    Each column's share of the total gain.
n_features_in_ : int
    The number of columns in ``fit``.
feature_names_in_ : ndarray of shape (n_features,)
    Their names, if they were all strings."""


def with_shared_docs(estimator: Estimator) -> Estimator:
    """Fill the two placeholders in a class's docstring."""
    text = inspect.cleandoc(estimator.__doc__ or "")
    estimator.__doc__ = text.replace(
        "{parameters}", PARAMETERS.replace("{columns}", COLUMN_PARAMETERS)
    ).replace("{attributes}", ATTRIBUTES)
    return estimator
