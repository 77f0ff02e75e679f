"""From an estimator to the single values that SQL and C compute from the user's columns."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, NoReturn

import numpy as np

from sklearn_ftrl._features.encoder import TableEncoder
from sklearn_ftrl._features.kinds.dates import LOCAL
from sklearn_ftrl._features.read.casts import as_number
from sklearn_ftrl._features.read.columns import Kind
from sklearn_ftrl._features.vocabulary import Vocabulary
from sklearn_ftrl._targets.classes import Classes, Labels
from sklearn_ftrl.export._exported import Exported
from sklearn_ftrl.export._models import add_scores, answer
from sklearn_ftrl.export._onnx_table import GraphInputs, is_float64
from sklearn_ftrl.export._scalars import ScalarGraph, Value, apply, look_up


class Column(NamedTuple):
    """The detail of a `Value` that is read from the user's row. A date or a duration is seconds."""

    position: int
    name: str
    kind: Kind


class Program(NamedTuple):
    """A classifier's prediction is a position in ``classes``, or else 0 or 1 for each label."""

    predictions: list[Any]
    probabilities: list[Any]
    classes: list[Any]

    @classmethod
    def of(cls, exported: Exported, language: str) -> "Program":
        target, columns = exported.target, exported.features.columns
        if target is None:
            raise TypeError(f"A LeafEncoder has no form in {language}. Use to_onnx.")
        if columns.has_offset and not columns.offset_columns:
            raise ValueError(
                f"{language} reads only columns, but the model takes offset=. Fit it with "
                "offset_column."
            )
        exported.refuse_nested_columns(language)
        graph, classes = ScalarGraph(), []
        if isinstance(target, Classes):
            classes = target.classes.tolist()
            if not isinstance(target, Labels):
                target = replace(target, classes=np.arange(len(classes)))
        scores = add_scores(
            RowInputs(
                tensors=[],
                missing_text="",
                graph=graph,
                exported=exported,
                language=language,
            ),
            exported,
        )
        results = [
            graph.arrays[name].ravel().tolist() for name in answer(graph, target, scores)
        ]
        return cls(results[0], results[1] if classes else [], classes)


@dataclass(kw_only=True)
class RowInputs(GraphInputs):
    """Gives blocks the columns of one row, which has nulls and so needs no sign for a gap."""

    graph: ScalarGraph
    exported: Exported
    language: str
    read: dict[tuple[int, type], Value] = field(default_factory=dict)

    def features(self, encoder: TableEncoder | None) -> str:
        if encoder is None:
            return self.numbers(range(self.exported.features.columns.count))
        return super().features(encoder)

    def numbers(self, positions: Sequence[int]) -> str:
        return self.graph.store([[self._value(position, float) for position in positions]])

    def texts(self, position: int) -> NoReturn:
        self._refuse(position, "free text", "without it, or with text_features=None")

    def _refuse(self, position: int, contents: str, remedy: str) -> NoReturn:
        name = self.exported.features.columns.name(position)
        raise ValueError(
            f"Column {name!r} holds {contents}, which {self.language} cannot read as the model "
            f"does. Fit the model {remedy}."
        )

    def _value(self, position: int, kind: type) -> Value:
        features, held = self.exported.features, Kind.NUMBERS
        if (position, kind) not in self.read:
            if features.encoder is not None:
                fitted = features.encoder.schema.column(position)
                if LOCAL in fitted.reading and fitted.kind == Kind.DATETIMES:
                    self._refuse(position, "times of several zones", "on times of one zone")
                held = fitted.kind
            column = Column(position, features.columns.name(position), held)
            self.read[position, kind] = Value("Column", (), kind, column)
        return self.read[position, kind]

    def _find_codes(self, vocabulary: Vocabulary) -> str:
        """Match levels as `Vocabulary` does. If all spell numbers, they are read as such."""
        missing, unseen = len(vocabulary.levels), len(vocabulary.levels) + 1
        if not missing:  # No feature that is in use depends on it.
            return self.graph.store([[unseen]])
        numbers = list(map(as_number, vocabulary.levels))
        are_numbers = all(map(is_float64, numbers)) and len(set(numbers)) == missing
        keys = list(map(float, numbers) if are_numbers else map(str, vocabulary.levels))
        if len(set(keys)) < missing or "\0" in "".join(map(str, keys)):
            self._refuse(
                vocabulary.column, "levels that read alike as text", "on other names"
            )
        value = self._value(vocabulary.column, float if are_numbers else str)
        code = look_up(value, {key: code for code, key in enumerate(keys)}, unseen)
        if vocabulary.ignores_case and not are_numbers:
            spellings = [str(key).strip().lower() for key in keys]
            counts = Counter(spellings)
            loose = {one: code for code, one in enumerate(spellings) if counts[one] == 1}
            nearly = look_up(Value("Loosen", (value,), str), loose, unseen)
            code = apply("Min", code, nearly)
        return self.graph.store(
            [[Value("Where", (apply("IsNaN", value), missing, code), int)]]
        )
