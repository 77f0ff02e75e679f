"""Boosted trees, FTRL-Proximal and Rprop for scikit-learn, on Cython kernels."""

import importlib
from types import ModuleType

from sklearn_ftrl import optim
from sklearn_ftrl._base.quantiles.sketch import QuantileSketch
from sklearn_ftrl._base.warning import DataWarning
from sklearn_ftrl._blend.estimator import BlendClassifier, BlendRegressor
from sklearn_ftrl._features.hashing.field_hasher import FieldHasher
from sklearn_ftrl._linear.classifier import FTRLClassifier
from sklearn_ftrl._linear.regressor import FTRLRegressor
from sklearn_ftrl._linear.search import FTRLClassifierCV
from sklearn_ftrl._network.classifier import RpropClassifier
from sklearn_ftrl._network.regressor import RpropRegressor
from sklearn_ftrl._storage import load, save
from sklearn_ftrl._trees.classifier import GBDTClassifier
from sklearn_ftrl._trees.leaf_encoder import LeafEncoder
from sklearn_ftrl._trees.ranker import GBDTRanker
from sklearn_ftrl._trees.regressor import GBDTRegressor
from sklearn_ftrl._trees.survival import GBDTSurvival

__version__ = "0.1.0"

__all__ = [
    "BlendClassifier",
    "BlendRegressor",
    "DataWarning",
    "FTRLClassifier",
    "FTRLClassifierCV",
    "FTRLRegressor",
    "FieldHasher",
    "GBDTClassifier",
    "GBDTRanker",
    "GBDTRegressor",
    "GBDTSurvival",
    "LeafEncoder",
    "QuantileSketch",
    "RpropClassifier",
    "RpropRegressor",
    "load",
    "optim",
    "save",
]


def __getattr__(name: str) -> ModuleType:
    # These serve optional extras or rare needs, so they are imported at their first use.
    if name in ("convert", "dask", "explain", "export"):
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
