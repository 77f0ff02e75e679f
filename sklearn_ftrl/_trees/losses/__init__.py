"""The losses that boosted trees minimise: one loss, one class."""

from sklearn_ftrl._trees.losses.base import Loss
from sklearn_ftrl._trees.losses.classification import LogLoss
from sklearn_ftrl._trees.losses.custom import CustomLoss
from sklearn_ftrl._trees.losses.regression import (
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
