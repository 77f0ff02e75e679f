"""From a model's raw scores to what it predicts."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, roots_sh_legendre, softmax

from sklearn_ftrl._base.parameters import check_choice
from sklearn_ftrl._trees.forest.tree_shap import rescale_values

N_PATH_POINTS = 16


class Link(NamedTuple):
    """The name is "identity", "log", "logit" or "softmax". Outputs are on the last axis."""

    name: str

    @classmethod
    def of(cls, estimator: Any, scale: str = "response") -> "Link":
        """Read it from the fitted state, since ``loss`` may have been set again after the fit."""
        if check_choice("scale", scale, ("raw", "response")) == "raw":
            return cls("identity")
        if hasattr(estimator, "classes_"):
            return cls("softmax" if estimator._n_classes > 2 else "logit")
        if hasattr(estimator, "_state"):
            return cls("log" if estimator._state.loss == "poisson" else "identity")
        is_log = getattr(estimator, "_has_log_link", hasattr(estimator, "_baseline"))
        return cls("log" if is_log else "identity")

    @property
    def is_probability(self) -> bool:
        return self.name in ("logit", "softmax")

    def invert(self, scores: np.ndarray) -> np.ndarray:
        if self.name == "softmax":
            return softmax(scores, axis=-1)
        return {"identity": np.positive, "log": np.exp, "logit": expit}[self.name](scores)

    def convert(self, values: np.ndarray, expected: np.ndarray) -> np.ndarray:
        """Give (n_rows, n_columns, n_outputs) values the slope of the link along each row's way.

        That way runs straight from the expected scores to the row's, so the results add up.
        """
        if self.name == "identity":
            return values
        changes, converted = values.sum(axis=1, keepdims=True), np.zeros_like(values)
        for share, weight in zip(*roots_sh_legendre(N_PATH_POINTS), strict=True):
            here = self.invert(expected + share * changes)
            if self.name == "softmax":
                converted += (
                    weight * here * (values - (here * values).sum(axis=2, keepdims=True))
                )
            else:
                converted += weight * here * (1 - here * (self.name == "logit")) * values
        return rescale_values(
            converted, self.invert(expected + changes[:, 0]) - self.invert(expected)
        )


def name_output(estimator: Any, output: int, n_outputs: int, scale: str = "raw") -> str:
    """Say what one of a model's outputs is."""
    link, is_raw = Link.of(estimator).name, scale == "raw"
    if hasattr(estimator, "classes_"):
        unit = ("logit" if link == "softmax" else "log-odds") if is_raw else "probability"
        kind = "label" if estimator._is_multilabel else "class"
        return f"{unit} of {kind} {estimator.classes_[1 if n_outputs == 1 else output]}"
    if quantiles := getattr(estimator, "_quantiles", ()):
        return f"quantile {quantiles[output]:g}"
    name = "relative risk" if hasattr(estimator, "_baseline") else "prediction"
    name = f"logarithm of the {name}" if link == "log" and is_raw else name
    return name if n_outputs == 1 else f"{name} for output {output}"
