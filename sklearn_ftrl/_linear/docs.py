"""The descriptions of what the three FTRL estimators share, for their docstrings."""

from sklearn_ftrl._features.docs import INDENTED_COLUMN_PARAMETERS

HASHER = f"""\
hasher : FieldHasher or None, default=None
        Hashes X, which is then a frame or a list of dicts, by the names of its fields. The model
        keeps its own copy of the hasher's settings, and the next three parameters go on the hasher.
    {INDENTED_COLUMN_PARAMETERS}"""

UPDATE_PARAMETERS = """\
learning_rate_power : float, default=-0.5
        A feature's rate is `learning_rate` times its sum of squared gradients to this
        power, which is at most 0. 0 is plain gradient descent.
    initial_accumulator_value : float, default=0.0
        Where that sum starts.
    l2_shrinkage : float, default=0.0
        Pulls a weight towards 0 at each of its updates, by adding twice this times the
        weight to its gradient.
    fit_intercept : bool, default=True
        Whether to learn an intercept, which is never penalised.
    scale : bool or "auto", default="auto"
        Whether to centre and scale columns of raw measurements while learning; ``coef_``
        stays in their units. ``"auto"`` does so if `learning_rate` is ``"auto"``.
    shuffle : bool, default=True
        If True, `fit` visits the rows in a seeded order that depends on their content
        alone, and a row of weight W about W times. If False, it follows the rows as
        `partial_fit` does: in order, with one weighted update for each."""

CLASSIFIER_PARAMETERS = """\
beta : float, default=0.1
        Damps a feature's first steps.
    class_weight : dict, "balanced" or None, default=None
        Factors for the rows of each class. `partial_fit` cannot use ``"balanced"``.
    negative_sampling_rate : float, default=1.0
        With two classes, the share of the rows of ``classes_[0]`` to learn from. They are
        weighted up by its inverse, so probabilities stay calibrated."""

FIT_PARAMETERS = """\
scoring : str, callable, list, dict or None, default="loss"
        What `fit` scores its passes by: the negated loss, a scikit-learn scorer, or
        (None) ``score``. Of a list of names or a dict of scorers, the first decides and all
        are recorded.
    validation_split : {"auto", "random", "last"}, default="auto"
        Hold out random rows, stratified by class, or the last ones: those of the latest dates, if
        X has any. "auto" takes the last if the rows are a series, or a panel of series.
    n_iter_no_change : int, default=2
        Early stopping ends `fit` after this many passes that gain no more than `tol`.
    tol : float, default=1e-7
        The least gain in validation score that counts.
    n_jobs : int or None, default=None
        Threads to train on: None is one, and -1 is all cores. Only one thread is
        reproducible.
    use_locking : bool, default=False
        Whether threads lock a feature to update it. Otherwise they may overwrite one
        another's updates.
    random_state : int, RandomState or None, default=0
        Seeds the shuffle, the validation split and any sampling.
    verbose : int, default=0
        If above 0, `fit` shows a progress bar, and then prints the model's `explain.report`."""

SINGLE_SETTING_PARAMETERS = """\
l1_regularization : float, default=0.0
        The factor of ``|w|``, against the sum of the losses. It makes weights exactly 0.
    max_iter : int or "auto", default="auto"
        The passes that `fit` makes over the rows. ``"auto"`` is 5, or up to 100 if it
        takes more to make 5,000 updates. With 20 shuffled rows or more for each feature, it
        is up to 20 if it takes more to make 200,000.
    early_stopping : bool or "auto", default="auto"
        Whether `fit` keeps the pass that scores best on validation rows. ``"auto"`` does
        so if ``X_val`` is given; True holds rows out if it is not. False also skips the
        cross-validation that picks an automatic rate and number of passes under 10,000 rows.
    validation_fraction : float, default=0.2
        The share of rows to hold out, in each fold.
    warm_start : bool, default=False
        Whether `fit` makes `max_iter` more passes with the model that it has."""

ATTRIBUTES = """\
n_iter_ : int
        The passes that the model holds, those of earlier warm-started fits included; 1
        after `partial_fit` alone.
    train_score_, validation_score_ : ndarray of shape (1 + n_passes,)
        The scores before the first pass of `fit` and after each that it made; higher is
        better. A pass's training loss scores each row just before its update. They are
        empty after `partial_fit` alone, as is the second without validation rows.
    train_scores_, validation_scores_ : dict of ndarray
        The same for each metric, if ``scoring`` is a list or dict.
    params_ : dict
        What each "auto" chose. With ``set_params(**params_)``, a fit gives the same model.
    n_features_in_ : int
        The number of columns, or of the fields that a `hasher` has met.
    feature_names_in_ : ndarray of shape (n_features,)
        The columns' names, if they are all strings."""
