"""A model as one SQL query: a few steps, each of which adds columns to those of the last."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from sklearn_ftrl._base.parameters import check_choice
from sklearn_ftrl._linear.model import LinearModel
from sklearn_ftrl._trees.model import TreeModel
from sklearn_ftrl.export._exported import Exported
from sklearn_ftrl.export._program import Program
from sklearn_ftrl.export._scalars import Value, in_order, look_up
from sklearn_ftrl.export._sql_dialects import DIALECTS, Dialect, quote
from sklearn_ftrl.export._sql_formulas import REPEATING, Formulas

# A longer table is joined, since CASE tries its keys in turn. SQLite joins at most 64.
MAX_CASES, MAX_JOINS = 48, 60


def to_sql(
    model: Any, *, table: str | Sequence[str], dialect: str, keep: Sequence[str] = ()
) -> str:
    """Return a query that gives a model's predictions from a table of its raw columns.

    Parameters
    ----------
    model : fitted tree or FTRL estimator
    table : str or sequence of str
        The name of a table or view, or its parts, as in ``("sales", "orders")``.
    dialect : {"duckdb", "postgresql", "sqlite"}
    keep : sequence of str, default=()
        Columns of the table to pass on, such as its key. A query promises no order of rows.

    Returns
    -------
    query : str
        It selects the kept columns, ``prediction``, and ``probability_`` and the name of each
        class. Several outputs are ``prediction_0`` and so on.

    Examples
    --------
    >>> import sqlite3
    >>> from sklearn_ftrl import GBDTClassifier, export
    >>> model = GBDTClassifier().fit([[0], [1]] * 20, ["no", "yes"] * 20)
    >>> query = export.to_sql(model, table="visits", dialect="sqlite")
    >>> database = sqlite3.connect(":memory:")
    >>> _ = database.execute("CREATE TABLE visits AS SELECT 1 AS x0")
    >>> database.execute(query).fetchone()[0]
    'yes'
    >>> database.close()
    """
    spelling = DIALECTS[str(check_choice("dialect", dialect, tuple(DIALECTS)))]
    exported = Exported.of(model)
    if not isinstance(exported.model, TreeModel | LinearModel):
        raise TypeError(
            f"to_sql takes trees or FTRL, got {exported.name}. Use to_c or to_onnx."
        )
    parts, kept = _as_names(table, "table"), _as_names(keep, "keep")
    results = _name_results(Program.of(exported, "SQL"))
    if clashes := [name for name in kept if name in results]:
        raise ValueError(
            f"keep has {clashes[0]!r}, which is a result's name too. Leave it out."
        )
    return Query(spelling, results).write(".".join(map(quote, parts)), kept)


def _as_names(names: Any, parameter: str) -> list[str]:
    listed = list(names) if isinstance(names, list | tuple) else [names]
    if not all(isinstance(name, str) and name and "\0" not in name for name in listed):
        raise ValueError(f"{parameter} must be a name or a list of names, got {names!r}.")
    return listed


def _name_results(program: Program) -> dict[str, Any]:
    predictions, probabilities, classes = program
    if len(predictions) > 1:
        results = {f"prediction_{place}": value for place, value in enumerate(predictions)}
    elif classes:
        labels = [c if isinstance(c, str | int | float) else str(c) for c in classes]
        results = {
            "prediction": look_up(predictions[0], dict(enumerate(labels)), labels[0])
        }
    else:
        results = {"prediction": predictions[0]}
    return results | {
        f"probability_{c}": p for c, p in zip(classes, probabilities, strict=True)
    }


class Query:
    """A value becomes a step's column if it would otherwise be spelled more than once."""

    def __init__(self, dialect: Dialect, results: dict[str, Any]) -> None:
        self._dialect, self._results = dialect, results
        self._formulas = Formulas(dialect, self._spell)
        values = in_order(results.values())
        n_uses = Counter(results.values())
        for value in values:
            n_uses.update(value.inputs * (1 + (value.operator in REPEATING)))
        self._names = {
            value: f"v{number}"
            for number, value in enumerate(values)
            if value.operator not in ("Product", "Forest")
            and (
                n_uses[value] > 1
                or value.operator in ("Column", "Item")
                or _is_joined(value)
            )
        }
        self._steps: dict[Value, int] = {}
        self._last_steps: dict[Value, int] = {}
        n_joins: Counter[int] = Counter()
        for value in self._names:
            needed = self._columns_behind(value.inputs)
            step = 1 + max((self._steps[column] for column in needed), default=-1)
            step = step if value.operator == "Column" else max(step, 1)
            while _is_joined(value) and n_joins[step] >= MAX_JOINS:
                step += 1
            n_joins[step] += _is_joined(value)
            self._steps[value] = self._last_steps[value] = step
            for column in needed:
                self._last_steps[column] = max(self._last_steps[column], step - 1)
        self._n_steps = 1 + max(self._steps.values(), default=0)
        for column in self._columns_behind(list(results.values())):
            self._last_steps[column] = self._n_steps - 1

    def _columns_behind(self, inputs: Sequence[Any]) -> list[Value]:
        values = [value for value in inputs if isinstance(value, Value)]
        return [
            column
            for value in values
            for column in (
                [value] if value in self._names else self._columns_behind(value.inputs)
            )
        ]

    def _spell(self, value: Any) -> str:
        if not isinstance(value, Value):
            return self._dialect.literal(value)
        return self._names.get(value) or self._formulas.of(value)

    def write(self, table: str, kept: list[str]) -> str:
        tables, steps = [], []
        by_step = defaultdict(list)
        for value, first in self._steps.items():
            for step in range(first, self._last_steps[value] + 1):
                by_step[step].append(value)
        for step in range(self._n_steps):
            source = f"_step{step - 1}" if step else f"{table} AS given"
            columns = [
                f"k{k}" if step else f"given.{quote(n)} AS k{k}" for k, n in enumerate(kept)
            ]
            for value in by_step[step]:
                name = self._names[value]
                if self._steps[value] < step:
                    columns.append(name)
                elif _is_joined(value):
                    tables.append(self._lookup_table(value))
                    key = self._spell(value.inputs[0])
                    source += f"\n  LEFT JOIN _{name} ON _{name}.code = {key}"
                    default = self._spell(value.detail.default)
                    found = f"CASE WHEN _{name}.code IS NULL THEN {default} ELSE _{name}.result END"
                    columns.append(f"{found} AS {name}")
                else:
                    columns.append(f"{self._formulas.of(value)} AS {name}")
            self._check_width(len(columns))
            select = _select(columns or ["0 AS unused"], source)
            steps.append(f"_step{step} AS {self._dialect.stage}(\n{select}\n)")
        columns = [f"k{k} AS {quote(name)}" for k, name in enumerate(kept)]
        columns += [
            f"{self._spell(v)} AS {quote(name)}" for name, v in self._results.items()
        ]
        return (
            "WITH "
            + ",\n".join(tables + steps)
            + "\n"
            + _select(columns, f"_step{step}")
            + "\n"
        )

    def _lookup_table(self, value: Value) -> str:
        rows = (
            f"({self._spell(k)}, {self._spell(v)})" for k, v in value.detail.results.items()
        )
        return f"_{self._names[value]} (code, result) AS (VALUES {', '.join(rows)})"

    def _check_width(self, n_columns: int) -> None:
        if n_columns > self._dialect.max_columns:
            raise ValueError(
                f"The model reads {n_columns:,} features, and this database takes about "
                f"{self._dialect.max_columns:,} columns. Use DuckDB or to_c, or fewer features."
            )


def _is_joined(value: Value) -> bool:
    return value.operator == "Look" and len(value.detail.results) > MAX_CASES


def _select(columns: list[str], source: str) -> str:
    return "SELECT\n  " + ",\n  ".join(columns) + f"\nFROM {source}"
