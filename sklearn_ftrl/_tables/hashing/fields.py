"""Hash the named fields of a frame, an array or a list of dicts into sparse rows."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import chain, product
from typing import Any

import numpy as np
import scipy.sparse as sp

from sklearn_ftrl._base.matrices import as_sparse_output, count_rows
from sklearn_ftrl._base.names import Names, column_names, open_frame
from sklearn_ftrl._kernels import hashing
from sklearn_ftrl._tables.columns import to_level
from sklearn_ftrl._tables.frames import naming_column
from sklearn_ftrl._tables.hashing.bags import Bag, cross, interleave, to_csr, with_names
from sklearn_ftrl._tables.hashing.values import (
    EXACT,
    as_items,
    as_objects,
    hash_field,
    with_missing_tokens,
)
from sklearn_ftrl._tables.schema import as_array, check_shape

# A field's type is judged by so many rows.
N_PROBED_ROWS = 20


@dataclass(frozen=True)
class Scheme:
    """Everything that decides where a value lands. Fields go by name."""

    n_features: int
    crosses: tuple[tuple[str, ...], ...]
    exact_fields: frozenset[str]
    numbers: str
    missing: str

    def hash_values(self, data: Any, *, is_exact: bool) -> Bag:
        """Return the tokens of some values, not yet joined to a field's name."""
        bag = hash_field(data, EXACT if is_exact else self.numbers)
        return with_missing_tokens(bag) if self.missing == "token" else bag

    def hash_named(self, name: str, data: Any) -> Bag:
        """Return the tokens of one field."""
        with naming_column((name,), 0):
            bag = self.hash_values(data, is_exact=name in self.exact_fields)
        return with_names(hashing.hash_objects(as_objects([name])), bag)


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

    def find_text(self) -> dict[str, bool]:
        """Tell the fields of text from those of numbers, by their first values."""
        heads = (c[:N_PROBED_ROWS] for c in self._columns)
        values = (
            head.tolist() if isinstance(head, np.ndarray) else head.to_list()
            for head in heads
        )
        return _find_text(zip(self.field_names, values, strict=True))

    def hash(self, scheme: Scheme) -> list[Bag]:
        """Return a bag for each field and each cross."""
        fields = zip(self.field_names, self._columns, strict=True)
        bags = {name: scheme.hash_named(name, data) for name, data in fields}
        crosses = [reduce(cross, map(bags.__getitem__, names)) for names in scheme.crosses]
        return [*bags.values(), *crosses]

    def records(self) -> Iterator[Mapping[str, Any]]:
        """Yield each row as Python values."""
        columns = [c if isinstance(c, np.ndarray) else c.to_list() for c in self._columns]
        for row in zip(*columns, strict=True):
            cells = (None if cell is np.ma.masked else cell for cell in row)
            yield dict(zip(self.field_names, cells, strict=True))


class RecordFields:
    """A list of dicts, as one flat run of values: keys may be many, and rare."""

    def __init__(self, records: Sequence[Any]) -> None:
        if not all(issubclass(found, Mapping) for found in set(map(type, records))):
            raise TypeError("X mixes dicts with other rows. Make every row a dict.")
        self._records = records
        self.n_rows, self.frame = len(records), None

    def find_text(self) -> dict[str, bool]:
        """Tell the fields of text from those of numbers, by their first values."""
        head = self._records[:N_PROBED_ROWS]
        names = {name for record in head for name in record if isinstance(name, str)}
        return _find_text(
            (name, [record.get(name) for record in head]) for name in sorted(names)
        )

    def records(self) -> Iterator[Mapping[str, Any]]:
        return iter(self._records)

    @cached_property
    def _keys(self) -> tuple[dict[str, int], np.ndarray]:
        """A code for each distinct key, and the code of each value's key."""
        keys = list(chain.from_iterable(self._records))
        code_of = {key: code for code, key in enumerate(dict.fromkeys(keys))}
        for key in code_of:
            if not isinstance(key, str):
                raise TypeError(f"The keys of X's dicts must be strings, got {key!r}.")
        return code_of, np.fromiter(map(code_of.__getitem__, keys), np.intp, len(keys))

    def hash(self, scheme: Scheme) -> list[Bag]:
        """Return one bag of all the fields, and one for each cross."""
        code_of, codes = self._keys
        rows = np.repeat(np.arange(self.n_rows), list(map(len, self._records)))
        bag = self._hash_values(scheme)
        codes, rows = np.repeat(codes, bag.lengths), np.repeat(rows, bag.lengths)
        bag = with_names(hashing.hash_objects(as_objects(list(code_of)))[codes], bag)

        def field(name: str) -> Bag:
            items = np.flatnonzero(codes == code_of.get(name, -1))
            return bag.take(items).grouped(np.bincount(rows[items], minlength=self.n_rows))

        crosses = [reduce(cross, map(field, names)) for names in scheme.crosses]
        return [bag.grouped(np.bincount(rows, minlength=self.n_rows)), *crosses]

    def _hash_values(self, scheme: Scheme) -> Bag:
        """Return a bag with a row for each value of each dict."""
        code_of, codes = self._keys
        values = as_objects(list(chain.from_iterable(r.values() for r in self._records)))
        is_exact = np.array([name in scheme.exact_fields for name in code_of], bool)[codes]
        try:
            plain = scheme.hash_values(values[~is_exact], is_exact=False)
            exact = scheme.hash_values(values[is_exact], is_exact=True)
        except ValueError:
            for name, code in code_of.items():  # Find the field to name in the error.
                scheme.hash_named(name, values[codes == code])
            raise
        lengths = np.empty(len(values), np.int64)
        lengths[~is_exact], lengths[is_exact] = plain.lengths, exact.lengths
        is_exact = np.repeat(is_exact, lengths)
        parts = interleave(len(is_exact), [(~is_exact, plain), (is_exact, exact)])
        return parts.grouped(lengths)


Fields = ColumnFields | RecordFields


def _find_text(fields: Iterable[tuple[str, list[Any]]]) -> dict[str, bool]:
    """Leave out the fields whose values are of both types, or of neither."""
    found = {
        name: {
            isinstance(v, str)
            for v in values
            if isinstance(v, str | int | float) and v == v
        }
        for name, values in fields
    }
    return {name: types.pop() for name, types in found.items() if len(types) == 1}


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
        matrix = to_csr([reduce(cross, bags)], len(combinations), scheme.n_features).tocoo()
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
        for names in (*((name,) for name in record), *scheme.crosses):
            for values in product(*(items.get(name, ()) for name in names)):
                found.setdefault(names, {})[values] = None
    return {names: list(values) for names, values in found.items()}


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic) and value.dtype.kind not in "Mm":
        value = value.item()
    return None if to_level(value)[0] is None else value
