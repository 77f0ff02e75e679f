"""Hash the named fields of a frame, an array or a list of dicts into sparse rows."""

import copy
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property, reduce
from itertools import chain, product
from typing import Any

import numpy as np
import scipy.sparse as sp

from sklearn_ftrl._base.matrices import as_sparse_output, count_rows
from sklearn_ftrl._base.names import Names, column_names, open_frame
from sklearn_ftrl._features.hashing.bags import Bag, cross, to_csr
from sklearn_ftrl._features.hashing.scheme import Scheme
from sklearn_ftrl._features.hashing.values import (
    as_items,
    as_objects,
)
from sklearn_ftrl._features.read.columns import to_level
from sklearn_ftrl._features.read.schema import as_array, check_shape

# A field's type is judged by so many rows.
N_PROBED_ROWS = 20


class ColumnFields:
    """A frame or a 2-D array. ``names`` is None if it has no names of its own."""

    def __init__(self, X: Any) -> None:
        count_rows(X)
        self.frame = frame = open_frame(X)
        data = as_array(X) if frame is None else frame
        self.n_rows, self.n_columns = check_shape(data.shape)
        self.names: Names = column_names(frame)
        self._columns: list[Any] = list(
            data.T if isinstance(data, np.ndarray) else data.iter_columns()
        )

    @property
    def field_names(self) -> tuple[str, ...]:
        """The names that are hashed."""
        return self.names or tuple(f"x{position}" for position in range(self.n_columns))

    def take(self, rows: slice) -> "ColumnFields":
        part = copy.copy(self)
        part._columns = [column[rows] for column in self._columns]
        part.n_rows = len(part._columns[0])
        return part

    def heads(self) -> dict[str, list[Any]]:
        """Return each field's first values."""
        heads = (column[:N_PROBED_ROWS] for column in self._columns)
        return {
            name: head.tolist() if isinstance(head, np.ndarray) else head.to_list()
            for name, head in zip(self.field_names, heads, strict=True)
        }

    def columns(self) -> Iterator[tuple[str, Any]]:
        return zip(self.field_names, self._columns, strict=True)

    def hash(self, scheme: Scheme) -> list[Bag]:
        return [bag for _, bag in bags_by_source(self, scheme)]

    def records(self) -> Iterator[Mapping[str, Any]]:
        """Yield each row as Python values."""
        columns = [c if isinstance(c, np.ndarray) else c.to_list() for c in self._columns]
        for row in zip(*columns, strict=True):
            cells = (None if cell is np.ma.masked else cell for cell in row)
            yield dict(zip(self.field_names, cells, strict=True))


class RecordFields:
    """A list of dicts, whose keys may be many, and rare."""

    def __init__(self, records: Sequence[Any]) -> None:
        if not all(issubclass(found, Mapping) for found in set(map(type, records))):
            raise TypeError("X mixes dicts with other rows. Make every row a dict.")
        self._records = records
        self.n_rows, self.frame = len(records), None

    @cached_property
    def field_names(self) -> tuple[str, ...]:
        """The keys, in the order first seen. Hashing refuses any that is not a string."""
        keys = dict.fromkeys(chain.from_iterable(self._records))
        return tuple(key for key in keys if isinstance(key, str))

    def take(self, rows: slice) -> "RecordFields":
        return RecordFields(self._records[rows])

    def heads(self) -> dict[str, list[Any]]:
        """Return each field's values in the first rows."""
        heads: dict[str, list[Any]] = {}
        for record in self._records[:N_PROBED_ROWS]:
            for name, value in record.items():
                heads.setdefault(name, []).append(value)
        return heads

    def columns(self) -> Iterator[tuple[str, Any]]:
        """Yield each field's values. An absent key adds nothing, as an empty list does."""
        for name in self.field_names:
            yield name, as_objects([record.get(name, ()) for record in self._records])

    def hash(self, scheme: Scheme) -> list[Bag]:
        return [Bag(*scheme.record_hasher.hash_all(self._records))]

    def records(self) -> Iterator[Mapping[str, Any]]:
        return iter(self._records)


Fields = ColumnFields | RecordFields


def bags_by_source(fields: Fields, scheme: Scheme) -> Iterator[tuple[tuple[str, ...], Bag]]:
    """Yield the tokens of each field and of each cross, after its names."""
    crossed = {}
    for name, data in fields.columns():
        if scheme.reads(name) and name not in scheme.skipped:
            crossed[name], *_ = bags = scheme.hash_named(name, data)
            yield from (((name,), bag) for bag in bags)
    for names in scheme.crosses_among(crossed):
        yield names, reduce(cross, map(crossed.__getitem__, names))


def open_fields(X: Any) -> Fields:
    """Recognise the container, and check its shape."""
    if sp.issparse(X):
        raise TypeError(
            "Sparse data is not supported: its columns are features already. Pass a frame, "
            "an array or a list of dicts."
        )
    if isinstance(X, Mapping | Iterator):
        raise TypeError(
            f"X must be a frame, an array or a list of dicts, got a {type(X).__name__}. Put "
            "the rows in a list, even if there is only one."
        )
    is_flat_array = isinstance(X, np.ndarray) and X.ndim == 1
    is_sequence = isinstance(X, list | tuple) or is_flat_array
    if is_sequence and len(X) and isinstance(X[0], Mapping):
        return RecordFields(X)
    return ColumnFields(X)


def hash_rows(fields: Fields, scheme: Scheme) -> sp.csr_matrix:
    """Return canonical float32 CSR."""
    return as_sparse_output(to_csr(fields.hash(scheme), fields.n_rows, scheme.n_features))


def trace_columns(fields: Fields, scheme: Scheme) -> dict[int, list[dict[str, Any]]]:
    """Return, for each column that the rows reach, the values that land in it."""
    fields.hash(scheme)  # Refuses, by name, what cannot be hashed.
    sources: dict[int, list[dict[str, Any]]] = {}
    for names, combinations in _distinct_values(fields.records(), scheme).items():
        bags = [
            scheme.hash_named(name, as_objects(list(values)))
            for name, values in zip(names, zip(*combinations, strict=True), strict=True)
        ]
        added = bags[0] if len(names) == 1 else [reduce(cross, [each[0] for each in bags])]
        matrix = to_csr(added, len(combinations), scheme.n_features).tocoo()
        for row, column in zip(matrix.row.tolist(), matrix.col.tolist(), strict=True):
            source = dict(zip(names, combinations[row], strict=True))
            sources.setdefault(column, []).append(source)
    return dict(sorted(sources.items()))


def _distinct_values(
    records: Iterable[Mapping[str, Any]], scheme: Scheme
) -> dict[tuple[str, ...], list[tuple[Any, ...]]]:
    """Return the distinct values of each field and cross, in the order first seen."""
    found: dict[tuple[str, ...], dict[tuple[Any, ...], None]] = {}
    for record in records:
        items = {name: list(map(_plain, as_items(cell))) for name, cell in record.items()}
        for names in (*((name,) for name in record), *scheme.crosses_among(record)):
            for values in product(*(items.get(name, ()) for name in names)):
                found.setdefault(names, {})[values] = None
    return {names: list(values) for names, values in found.items()}


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic) and value.dtype.kind not in "Mm":
        value = value.item()
    return None if to_level(value)[0] is None else value
