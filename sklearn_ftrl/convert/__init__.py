"""Models and parameters of LightGBM, XGBoost and CatBoost, as this package's."""

from sklearn_ftrl.convert._lightgbm import from_lightgbm
from sklearn_ftrl.convert._parameters import translate_params
from sklearn_ftrl.convert._xgboost import from_xgboost

__all__ = ["from_lightgbm", "from_xgboost", "translate_params"]
