"""Training and prediction on a Dask cluster."""

try:
    import dask.array
    import distributed
except ImportError as error:
    raise ImportError(
        'sklearn_ftrl.dask needs Dask. Run `pip install ".[dask]"` in a clone of the project.'
    ) from error

from sklearn_ftrl.dask._api import fit, predict, predict_proba

del dask, distributed
__all__ = ["fit", "predict", "predict_proba"]
