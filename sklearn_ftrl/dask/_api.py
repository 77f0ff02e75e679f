"""The public functions."""

from contextlib import closing
from functools import partial
from typing import Any

import cloudpickle
import dask
import dask.array as da
import numpy as np
from distributed import get_client
from sklearn.base import is_classifier
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from sklearn_ftrl._estimator import Estimator, validation_rows
from sklearn_ftrl.dask._blocks import open_sources
from sklearn_ftrl.dask._collections import disk_shuffles, to_blocks
from sklearn_ftrl.dask._session import Session
from sklearn_ftrl.dask._strings import check_strings


def fit(
    estimator: Any,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    client: Any = None,
    *,
    X_val: Any = None,
    y_val: Any = None,
    sample_weight_val: Any = None,
) -> Any:
    """Fit an estimator to rows that stay on a cluster's workers.

    Parameters
    ----------
    estimator : an estimator of this package
        Its ``n_jobs`` is the number of threads on each worker; None means the worker's own.
    X : Dask array or Dask data frame of shape (n_samples, n_features)
        An array's blocks may be dense or CSR.
    y, sample_weight : Dask array, series or data frame
        Their rows are paired with those of X by position.
    client : distributed.Client, default=None
        None means the current client.
    X_val, y_val, sample_weight_val : default=None
        Validation rows for early stopping, as Dask collections or in memory.

    Returns
    -------
    estimator
        The same object, fitted; it no longer needs the cluster.
    """
    _checked(estimator)._require_batch_training()
    train = {"X": X, "y": y, "sample_weight": sample_weight}
    validation = {"X_val": X_val, "y_val": y_val, "sample_weight_val": sample_weight_val}
    in_memory = validation_rows(*validation.values())
    with closing(Session(client or _current_client())) as session:
        if dask.is_dask_collection(X_val):
            return estimator._fit(*open_sources(session, train, validation))
        return estimator._fit(open_sources(session, train)[0], in_memory)


def _checked(estimator: Any) -> Estimator:
    if not isinstance(estimator, Estimator):
        raise TypeError(
            "estimator must be one of this package's trees, FTRL or Rprop estimators, got "
            f"{type(estimator).__name__}."
        )
    return estimator


def _current_client() -> Any:
    try:
        return get_client()
    except ValueError:
        raise ValueError(
            "There is no Dask client. Start a distributed.Client, or pass one as client."
        ) from None


def predict(estimator: Any, X: Any) -> da.Array:
    """Return a lazy array of a fitted estimator's predictions.

    Parameters
    ----------
    estimator : a fitted estimator of this package
    X : Dask array or Dask data frame of shape (n_samples, n_features)

    Returns
    -------
    dask.array.Array of shape (n_samples,) or (n_samples, n_outputs)
        It has a block for each block of rows in X.
    """
    last = estimator  # A search or a pipeline answers as its last estimator does.
    while isinstance(last, Pipeline) or hasattr(last, "best_estimator_"):
        last = last[-1] if isinstance(last, Pipeline) else last.best_estimator_
    target = _checked(last)._fitted().target
    empty = target.answer(np.zeros((1, target.n_scores)))[:0]
    return _map_blocks(estimator, "predict", X, empty)


def predict_proba(estimator: Any, X: Any) -> da.Array:
    """Return a lazy array of a fitted classifier's probabilities.

    Parameters
    ----------
    estimator : a fitted classifier of this package
    X : Dask array or Dask data frame of shape (n_samples, n_features)

    Returns
    -------
    dask.array.Array of shape (n_samples, n_classes)
    """
    check_is_fitted(estimator)
    if not is_classifier(estimator):
        raise TypeError(f"{type(estimator).__name__} gives no probabilities. Use predict.")
    empty = np.empty((0, len(estimator.classes_)))
    return _map_blocks(estimator, "predict_proba", X, empty)


def _map_blocks(estimator: Any, method: str, X: Any, empty: np.ndarray) -> da.Array:
    # One task holds the model, as it is now, for all the blocks.
    model = dask.delayed(cloudpickle.loads)(cloudpickle.dumps(estimator))
    blocks = to_blocks({"X": X})["X"]
    if disk_shuffles(blocks):
        raise ValueError(
            "X comes from a shuffle that orders its rows differently in every run, so the "
            "predictions would not line up with them. Call persist() on the shuffled frame."
        )
    sizes = X.chunks[0] if isinstance(X, da.Array) else [np.nan] * len(blocks)
    apply = dask.delayed(partial(_predict_block, method, empty))
    return da.concatenate(
        [
            da.from_delayed(apply(model, block), (size, *empty.shape[1:]), meta=empty)
            for block, size in zip(blocks, sizes, strict=True)
        ]
    )


def _predict_block(method: str, empty: np.ndarray, estimator: Any, X: Any) -> np.ndarray:
    return getattr(estimator, method)(check_strings(X)) if X.shape[0] else empty
