"""Classification with a network trained by Rprop."""

from typing import Any

from sklearn_ftrl._estimator import Classifier, with_parameters
from sklearn_ftrl._network.docs import SHARED_DOC
from sklearn_ftrl._network.estimator import BaseRprop


@with_parameters
class RpropClassifier(Classifier, BaseRprop):
    __doc__ = f"""A small neural network for classification, with no learning rate to tune.

    X is standardised inside, and may be sparse.

    Parameters
    ----------
    hidden_layer_sizes : sequence of int or "auto", default="auto"
        The width of each hidden layer; ``()`` gives logistic regression. "auto" is (64,), or
        (128, 128, 128) for Adam.
    loss : {{"log_loss"}}, default="log_loss"
        Logistic for two classes, and softmax for more.
    class_weight : dict or "balanced", default=None
        A factor on each class's sample weights, in the validation loss too.
    early_stopping : bool or "auto", default="auto"
        Whether validation rows decide when to stop. ``"auto"`` means if ``X_val`` is given
        or there are more than 10,000 rows.
    {SHARED_DOC}
    classes_ : ndarray of shape (n_classes,)
        The sorted labels.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from sklearn_ftrl import RpropClassifier
    >>> X, y = load_wine(return_X_y=True)
    >>> RpropClassifier().fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.9
    True
    """

    loss: str = "log_loss"
    class_weight: Any = None
