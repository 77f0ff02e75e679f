"""The descriptions of what the two Rprop estimators share, for their docstrings."""

from sklearn_ftrl._features.docs import INDENTED_COLUMN_PARAMETERS

SHARED_DOC = """\
activation : {"relu", "tanh", "logistic", "identity"}, default="relu"
        The hidden layers' activation.
    numeric_embeddings : bool, default=False
        Scale each number by its median and deciles, clip it smoothly, and give the first layer
        three learned functions of it too. The network then has no ``coefs_``.
    solver : {"rprop", "adam"}, default="rprop"
        "adam" takes steps on 128 rows at a time, with dropout, and keeps an average of its recent
        weights. It suits large data and embeddings, and needs the rows in memory.
    alpha : float or "auto", default="auto"
        The L2 penalty: ``alpha / 2 * sum(weights ** 2)`` is added to the weighted sum of
        the losses, on standardised data. Biases go free. From 40 rows on, ``"auto"`` is
        chosen by cross-validation, along with the number of iterations, unless
        ``early_stopping``, ``X_val`` or ``warm_start`` is given. Otherwise it is 5, or 1 for a
        linear model, and less on a few hundred rows or fewer. For Adam it is 0.
    variant : {"irprop+", "irprop-", "rprop+", "rprop-"}, default="irprop+"
        What a weight does when its gradient changes sign.
    initial_step : float, default=0.01
        Every weight's first step size.
    eta_plus, eta_minus : float, default=1.2, 0.5
        A step size's factors when the gradient keeps its sign, and when it changes it.
    min_step, max_step : float, default=1e-6, 1.0
        The limits of a step size.
    {columns}
    max_iter : int, default=1000
        The most iterations in one call of `fit`. Each is one pass over all rows; for Adam,
        over 2,048 to 16,384 of them.
    tol : float, default=3e-4
        The gain that counts as progress: in the validation score when stopping early, and
        otherwise in the training objective. Losses are those of standardised targets.
    n_iter_no_change : int, default=10
        Stop after this many iterations without progress. The best iteration is kept.
    scoring : str, callable, list, dict or None, default="loss"
        What ``train_score_`` and ``validation_score_`` hold: the negative loss or, more
        slowly, any scikit-learn scorer or (None) ``score``. Of a list of names or a dict of
        scorers, the first decides and all are recorded.
    validation_fraction : float, default=0.2
        The share of rows in each fold, or held out when stopping early without ``X_val``.
    validation_split : {"auto", "random", "last"}, default="auto"
        Hold out random rows, stratified by class, or the last ones: those of the latest dates, if
        X has any. "auto" takes the last if the rows are a series, or a panel of series.
    warm_start : bool, default=False
        Go on from the last fit, with its weights, step sizes and scaling.
    n_jobs : int, default=None
        The number of threads; None means all cores. It never changes the model.
    random_state : int, RandomState or None, default=0
        Seeds the first weights and the validation split.
    verbose : int, default=0
        1 shows a progress bar, and then prints the model's `explain.report`.

    Attributes
    ----------
    coefs_, intercepts_ : list of ndarray
        Each layer's weights, of shape (n_inputs, n_units), and biases. The scaling is
        folded in, so they apply to the data as given or, for a table, to the features of
        `get_feature_names_out`. Read-only.
    alpha_ : float
        The penalty that was used.
    n_iter_ : int
        The number of iterations, those of earlier warm-started fits included.
    loss_curve_ : ndarray of shape (n_iter,)
        The objective, mean loss plus penalty, after each iteration.
    train_score_, validation_score_ : ndarray of shape (n_iter + 1,)
        The scores before the first iteration and after each; higher is better. The second
        is that of the folds which chose ``alpha``, or empty without validation rows.
    train_scores_, validation_scores_ : dict of ndarray
        The same for each metric, if ``scoring`` is a list or dict.
    params_ : dict
        What each "auto" chose, and the ``max_iter`` that held-out rows did. With
        ``set_params(**params_)``, a fit gives the same model.
    n_features_in_ : int
        The number of columns of X.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if X had any.""".replace("{columns}", INDENTED_COLUMN_PARAMETERS)
