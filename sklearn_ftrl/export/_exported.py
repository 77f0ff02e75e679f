"""An estimator, opened into the values that an export reads."""

from typing import Any, NamedTuple

from sklearn.utils.validation import check_is_fitted

from sklearn_ftrl._estimator import Estimator
from sklearn_ftrl._features.features import Features
from sklearn_ftrl._features.hashed import HashedFeatures
from sklearn_ftrl._features.hashing.field_hasher import FieldHasher
from sklearn_ftrl._features.read.frames import name_column
from sklearn_ftrl._features.read.schema import Role
from sklearn_ftrl._targets.target import Target
from sklearn_ftrl._trees.forest.forest import Forest
from sklearn_ftrl._trees.leaf_encoder import LeafEncoder
from sklearn_ftrl._trees.model import TreeModel

EXPORTABLE = (Estimator, LeafEncoder)
NO_HASHES = (
    "FieldHasher cannot be exported, since ONNX, SQL and C lack its hash function. Serve it with "
    "save and load or with to_scorer, or export a model of the hashed matrix."
)


class Exported(NamedTuple):
    """The name of a class, and its fitted values. A `LeafEncoder` has no target."""

    name: str
    features: Features
    target: Target | None
    model: Any

    @classmethod
    def of(cls, estimator: Any) -> "Exported":
        """Refuse what is not fitted, or has no ONNX form."""
        name = type(estimator).__name__
        if isinstance(estimator, FieldHasher):
            raise TypeError(NO_HASHES)
        if not isinstance(estimator, EXPORTABLE):
            raise TypeError(
                f"An export takes trees, FTRL, Rprop, a blend or a LeafEncoder, got {name}. For a "
                "search, pass its best_estimator_. For a pipeline, call "
                "export.register_converters() and then skl2onnx.to_onnx."
            )
        check_is_fitted(estimator)
        if isinstance(estimator, LeafEncoder):
            return cls.of(estimator.estimator_)._replace(name=name, target=None)
        features, target, model, _ = estimator._settled()
        if isinstance(features, HashedFeatures):
            raise TypeError(NO_HASHES)
        return cls(name, features, target, model)

    def refuse_nested_columns(self, language: str = "ONNX") -> None:
        """Name a column of lists or structs, for which a graph has no input."""
        if (encoder := self.features.encoder) is None:
            return
        for position in encoder.schema.columns_with(Role.TAGS, Role.VECTOR, Role.STRUCT):
            raise ValueError(
                f"{name_column(encoder.schema.names, position)} holds lists or structs, for "
                f"which {language} has no input here. Serve the model with save and load, or "
                "fit it with a column for each entry."
            )

    @property
    def forest(self) -> Forest | None:
        return self.model.forest if isinstance(self.model, TreeModel) else None
