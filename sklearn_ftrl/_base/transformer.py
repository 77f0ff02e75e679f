"""The base of the transformers, whose output is always sparse."""

from typing import Any, TypeVar

from sklearn.base import BaseEstimator, TransformerMixin

from sklearn_ftrl._base.parameters import check_choice
from sklearn_ftrl._base.persistence import Persistent

Self = TypeVar("Self", bound="SparseTransformer")


class SparseTransformer(Persistent, TransformerMixin, BaseEstimator):
    """Keeps scikit-learn from wrapping the output in a data frame, which it cannot fill."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**{**options, "auto_wrap_output_keys": None})

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    def set_output(self: Self, *, transform: str | None = None) -> Self:
        """Let a pipeline choose the container of dense outputs. This one stays sparse.

        Parameters
        ----------
        transform : {"default", "pandas", "polars"}, default=None

        Returns
        -------
        self : object
        """
        check_choice("transform", transform, (None, "default", "pandas", "polars"))
        return self
