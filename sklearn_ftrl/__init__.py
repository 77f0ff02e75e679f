"""Boosted trees, FTRL-Proximal and Rprop for scikit-learn, on Cython kernels."""

import importlib

from sklearn_ftrl import _kernels  # noqa: F401

_HOMES = {
    "GBDTClassifier": "_estimators.gbdt_classifier",
    "GBDTRegressor": "_estimators.gbdt_regressor",
    "FTRLClassifier": "_estimators.ftrl_classifier",
    "FTRLRegressor": "_estimators.ftrl_regressor",
    "FTRLClassifierCV": "_estimators.ftrl_cv",
    "RpropRegressor": "_estimators.rprop_regressor",
    "RpropClassifier": "_estimators.rprop_classifier",
    "FieldHasher": "_estimators.field_hasher",
    "LeafEncoder": "_estimators.leaf_encoder",
    "save": "_storage",
    "load": "_storage",
    "QuantileSketch": "data.sketch",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(name)
    return getattr(importlib.import_module(f"sklearn_ftrl.{_HOMES[name]}"), name)
