"""The losses that boosted trees minimise: one loss, one class."""

from sklearn_ftrl.losses.base import Loss
from sklearn_ftrl.losses.classification import LogLoss
from sklearn_ftrl.losses.custom import CustomLoss
from sklearn_ftrl.losses.regression import (
    HuberLoss,
    QuantileLoss,
    SquaredError,
    TweedieLoss,
)

__all__ = [
    "CustomLoss",
    "HuberLoss",
    "LogLoss",
    "Loss",
    "QuantileLoss",
    "SquaredError",
    "TweedieLoss",
]
