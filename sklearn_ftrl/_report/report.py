"""The report on a fitted model, as values, text and HTML."""

import html
import sys
import textwrap
from dataclasses import dataclass
from typing import Any, NamedTuple

from sklearn_ftrl._features.naming import escape_controls, format_value
from sklearn_ftrl._report.columns import ColumnReport, describe_columns
from sklearn_ftrl._report.drift import find_drift
from sklearn_ftrl._report.validation import describe_validation
from sklearn_ftrl._training import Fitted

# Beside these, the most important, any column that is ignored or has drifted is shown.
MAX_SHOWN_COLUMNS = 30
LINE_LENGTH, MAX_NAME_LENGTH = 88, 40
NO_GAIN = "The model is no better than a constant, beyond what chance would give."
CAPS = {
    "rounds": "The fit reached its limit of rounds while it was still improving.",
    "time": "The fit reached time_limit while it was still improving.",
}


class MemberReport(NamedTuple):
    """One of a blend's models in a `Report`."""

    held_out_loss: float | None
    seconds: float
    weight: float


@dataclass(frozen=True, repr=False)
class Report:
    """What `report` returns. It prints as text, and shows as a table in a notebook.

    Attributes
    ----------
    title : str
        The estimator's class.
    columns : dict
        By name, each column's ``type``, ``note``, ``importance`` and ``drift``.
    validation : str
        Which rows were held out, and why.
    held_out_loss, constant_loss : float or None
        The mean loss of the model, and of the constant that it started from, on rows that it had
        not learned. None if the fit did not measure it.
    is_no_better : bool
        Whether those losses differ by no more than chance would make them.
    cap : str
        "rounds" or "time" if such a limit ended the fit while it was still improving, or else "".
    choices : dict
        The estimator's ``params_``.
    drifted : list of str or None
        The columns that differ in X from training. None without X.
    members : dict
        By name, the ``held_out_loss``, ``seconds`` and ``weight`` of each model that a blend tried.
    """

    title: str
    columns: dict[str, ColumnReport]
    validation: str
    held_out_loss: float | None
    constant_loss: float | None
    is_no_better: bool
    cap: str
    choices: dict[str, Any]
    drifted: list[str] | None
    members: dict[str, MemberReport]

    def __repr__(self) -> str:
        paragraphs = (textwrap.fill(text, LINE_LENGTH) for text in self._paragraphs())
        return "\n\n".join([self.title, *map(_align, self._tables()), *paragraphs])

    def _repr_html_(self) -> str:
        def cells(tag: str, texts: list[str]) -> str:
            # In this class, a notebook does not read dollar signs as mathematics.
            start = (
                f'<{tag} class="tex2jax_ignore mathjax_ignore" style="text-align: left">'
            )
            return "".join(
                f"{start}{html.escape(escape_controls(t))}</{tag}>" for t in texts
            )

        table = ""
        for head, *rows in self._tables():
            body = "".join(f"<tr>{cells('td', row)}</tr>" for row in rows)
            table += f"<table><tr>{cells('th', head)}</tr>{body}</table>"
        return (
            f"<div>{cells('h4', [self.title])}{table}{cells('p', self._paragraphs())}</div>"
        )

    def _tables(self) -> list[list[list[str]]]:
        rows = [["Member", "Held-out loss", "Seconds", "Weight"]]
        for name, (loss, seconds, weight) in self.members.items():
            shown = "" if loss is None else format_value(loss, digits=3)
            rows.append([name, shown, f"{seconds:.1f}", f"{weight:.0%}"])
        return [self._columns_table(), rows] if self.members else [self._columns_table()]

    def _columns_table(self) -> list[list[str]]:
        ranked = sorted(self.columns.items(), key=lambda item: -(item[1].importance or 0))
        rows = [["Column", "Type", "Importance", "Features"]]
        for place, (name, (kind, note, importance, drift)) in enumerate(ranked):
            if place < MAX_SHOWN_COLUMNS or drift or kind == "ignored":
                share = (
                    "" if importance is None or kind == "ignored" else f"{importance:.0%}"
                )
                rows.append([name, kind, share, note])
        if n_hidden := len(ranked) + 1 - len(rows):
            rows.append([f"and {n_hidden:,} more", "", "", ""])
        return rows

    def _paragraphs(self) -> list[str]:
        texts = [self.validation]
        if self.held_out_loss is not None:
            losses = f"The held-out loss is {format_value(self.held_out_loss, digits=3)}"
            if self.constant_loss is not None:
                losses += (
                    f", and a constant's is {format_value(self.constant_loss, digits=3)}"
                )
            texts.append(f"{losses}. {NO_GAIN}" if self.is_no_better else f"{losses}.")
        if self.cap:
            texts.append(CAPS[self.cap])
        if chosen := [f"{name}={_format(value)}" for name, value in self.choices.items()]:
            texts.append(f"Chosen: {', '.join(chosen)}")
        if self.drifted is not None:
            drifts = [
                f"{name!r} has drifted: {self.columns[name].drift}."
                for name in self.drifted
            ]
            texts += drifts or ["No column has drifted."]
        return texts


def _align(table: list[list[str]]) -> str:
    rows = [[escape_controls(cell) for cell in row] for row in table]
    widths = [
        min(max(map(len, cells)), MAX_NAME_LENGTH) for cells in zip(*rows, strict=True)
    ]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def _format(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_format, value))}]"
    return format_value(value, digits=3) if isinstance(value, float) else repr(value)


def make_report(title: str, fitted: Fitted, X: Any = None) -> Report:
    """Describe fitted values, and compare any later rows with those of training."""
    described, name = describe_columns(fitted), fitted.features.columns.name
    drifts = {} if X is None else find_drift(fitted.features, X)
    columns = {
        name(p): one if one.type == "ignored" else one._replace(drift=drifts.get(p, ""))
        for p, one in described.items()
    }
    drifted = None if X is None else [name for name, one in columns.items() if one.drift]
    validation, losses = describe_validation(fitted)
    is_no_better = losses.may_be_chance(is_log_loss=fitted.target.is_discrete)
    cap, choices = fitted.history.cap, dict(fitted.history.choices)
    members = {
        one.name: MemberReport(one.held_out_loss, one.seconds, one.weight)
        for one in getattr(fitted.model, "members", ())
    }
    found = *losses[:2], is_no_better, cap
    return Report(title, columns, validation, *found, choices, drifted, members)


def print_report(title: str, fitted: Fitted) -> None:
    """A name that the console cannot show must not fail a finished fit."""
    text, encoding = str(make_report(title, fitted)), getattr(sys.stdout, "encoding", None)
    print(text.encode(encoding or "utf-8", "backslashreplace").decode(encoding or "utf-8"))
