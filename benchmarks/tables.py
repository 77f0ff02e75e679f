"""Results as Markdown tables, padded so that they read as well in a terminal.

With ``judged``, a table ends in two columns for whoever runs the benchmarks: the limit and
the verdict. The manual leaves them out, since it gives only what was measured.
"""

import math
from collections.abc import Iterable, Mapping, Sequence

from benchmarks.cases import Accuracy, Bound, Race, Scaling
from benchmarks.records import Record
from benchmarks.scores import (
    LEVEL_LOSS,
    OURS,
    Field,
    Measurement,
    Ratios,
    Results,
    against_best,
    average_over_sets,
    overall,
)

NOTHING = "–"
UNMEASURED = "not measured"
NOT_LEVEL = "missed: loss not within 0.3%"


def markdown(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Lay out a table. Short rows are filled with empty cells."""
    lines = [header, *([*row, *[""] * (len(header) - len(row))] for row in rows)]
    widths = [max(3, *map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    padded = (" | ".join(map(str.ljust, line, widths)) for line in lines)
    return "".join(f"| {line} |\n" for line in padded)


def _figures(header: Sequence[str], rows: Iterable[Sequence[str]], judged: bool) -> str:
    end = None if judged else -2
    return markdown(header[:end], [row[:end] for row in rows])


def side_by_side(measured: Field) -> str:
    """Tabulate every contestant's time, loss and memory."""
    rows = [
        [name, _time(run), _loss(run), _memory(run), str(run.turns or NOTHING)]
        for name, run in measured.items()
    ]
    errors = [
        f"\n{name} failed: {run.error}\n" for name, run in measured.items() if run.error
    ]
    header = ["Contestant", "Time", "Test loss", "Peak memory", "Turns"]
    return markdown(header, rows) + "".join(errors)


def races(cases: Iterable[tuple[Race, Results | None]], *, judged: bool = True) -> str:
    """Tabulate our speed against the fastest peer, a row for each case."""
    rows, pooled = [], []
    for case, results in cases:
        measured = average_over_sets(results) if results else {}
        ratios = case.judge(measured)
        rows.append(_race_row(case, measured, ratios))
        pooled += [ratios] if case.pools_loss else []
    if len(pooled) > 1 and (means := overall(pooled)):
        verdict = "met" if means.mean_loss <= LEVEL_LOSS else NOT_LEVEL
        figures = f"{means.mean_speed:.2f}×", f"{means.mean_loss - 1:+.2%}"
        rows.append(["Geometric mean", "", "", *figures, NOTHING, verdict])
    header = ["Work", "Ours", "Fastest peer", "Ratio", "Our loss", "Target", "Result"]
    return _figures(header, rows, judged)


def _race_row(case: Race, measured: Field, ratios: Ratios | None) -> list[str]:
    target = f"{case.target:g}×"
    if ratios is None:
        return [case.title, *[UNMEASURED] * 4, target, UNMEASURED]
    return [
        case.title,
        _time(measured[OURS]),
        f"{ratios.peer}, {_time(measured[ratios.peer])}",
        f"{ratios.speed:.2f}×",
        NOTHING if ratios.loss is None else f"{ratios.loss - 1:+.2%}",
        target,
        race_verdict(case, ratios),
    ]


def race_verdict(case: Race, ratios: Ratios) -> str:
    if not (ratios.is_level or case.pools_loss):
        return NOT_LEVEL
    if ratios.speed >= case.target:
        return "met"
    if case.floor is None:
        return "missed"
    return f"missed; floor of {case.floor:g}× {'met' if ratios.speed >= case.floor else 'missed'}"


def bounds(cases: Iterable[tuple[Scaling, Results | None]], *, judged: bool = True) -> str:
    """Tabulate the figures that compare our estimators with themselves."""
    rows = [
        [case.title, bound.title, *_judge(_figure(bound, results), *bound[2:])]
        for case, results in cases
        for bound in case.bounds
    ]
    return _figures(["Work", "Figure", "Measured", "Bound", "Result"], rows, judged)


def _figure(bound: Bound, results: Results | None) -> float | None:
    measured = average_over_sets(results) if results else {}
    if not measured or any(run.seconds is None for run in measured.values()):
        return None
    try:
        figure = bound.figure(measured)
    except ZeroDivisionError:  # Memory did not grow at all.
        return None
    return None if math.isnan(figure) else figure


def _judge(
    figure: float | None, at_most: float | None = None, at_least: float | None = None
) -> list[str]:
    """Return the cells for a figure, its limit and the verdict."""
    limit = f"≤ {at_most:g}" if at_most else f"≥ {at_least:g}" if at_least else NOTHING
    if figure is None:
        return [UNMEASURED, limit, NOTHING]
    is_met = (at_least or -math.inf) <= figure <= (at_most or math.inf)
    verdict = NOTHING if limit == NOTHING else "met" if is_met else "missed"
    return [f"{figure:.3f}", limit, verdict]


def accuracy_by_set(case: Accuracy, results: Results) -> str:
    """Tabulate our loss and time beside the best peer's, a row for each set."""
    header = ["Set", "Our loss", "Our time", "Peer", "Its loss", "Its time"]
    header += ["Loss ratio", "Speed ratio", *(f"{name}'s loss" for name in case.bystanders)]
    rows = []
    for set_name, measured in results.items():
        row = [f"`{set_name}`", _loss(measured[OURS]), _time(measured[OURS])]
        if ratios := against_best(measured, case.peers, by="loss"):
            peer = measured[ratios.peer]
            row += [ratios.peer, _loss(peer), _time(peer)]
            row += [f"{ratios.loss:.3f}", f"{ratios.speed:.2f}×"]
            row += [_loss(measured[name]) for name in case.bystanders]
        rows.append(row)
    return markdown(header, rows)


def accuracy_overall(
    cases: Iterable[tuple[Accuracy, Results | None]], *, judged: bool = True
) -> str:
    """Tabulate the ratios over all sets."""
    rows = []
    for case, results in cases:
        by_set = [against_best(m, case.peers, "loss") for m in (results or {}).values()]
        mean, middle, worst, speed = overall(by_set) or [None] * 4
        rows += [
            [case.title, "Loss, geometric mean", *_judge(mean, case.mean_loss)],
            ["", "Loss, median", *_judge(middle, case.median_loss)],
            ["", "Loss, worst set", *_judge(worst, case.worst_loss)],
            ["", "Speed, geometric mean", *_judge(speed, at_least=case.mean_speed)],
        ]
    return _figures(
        ["At the defaults", "Ratio", "Measured", "Target", "Result"], rows, judged
    )


def contestants_overall(case: Accuracy, results: Results) -> str:
    """Tabulate each contestant's ratios to the case's peer, over all sets."""
    rows = []
    for name in (OURS, *case.bystanders):
        by_set = [against_best(m, case.peers, "loss", name) for m in results.values()]
        if means := overall(by_set):
            losses = (f"{loss:.3f}" for loss in means[:3])
            rows.append(
                ["Trees" if name == OURS else name, *losses, f"{means.mean_speed:.1f}×"]
            )
    return markdown(["At the defaults", "Mean loss", "Median", "Worst", "Speed"], rows)


def environment(records: Mapping[str, Record]) -> str:
    """Tabulate the hardware and versions, naming the cases wherever they differ."""
    cases_by_value: dict[str, dict[str, list[str]]] = {}
    for name, record in records.items():
        for item, value in record.environment.items():
            cases_by_value.setdefault(item, {}).setdefault(value, []).append(name)

    def describe(value: str, names: list[str]) -> str:
        return value if len(names) == len(records) else f"{value} ({', '.join(names)})"

    rows = [
        [item, "; ".join(describe(*pair) for pair in values.items())]
        for item, values in cases_by_value.items()
    ]
    return markdown(["Item", "Value"], rows)


def _time(run: Measurement) -> str:
    if run.seconds is None:
        return "failed" if run.stopped_after is None else f"> {run.stopped_after:.1f} s"
    if run.seconds >= 1:
        return f"{run.seconds:.2f} s"
    if run.seconds >= 1e-3:
        return f"{run.seconds * 1e3:.1f} ms"
    return f"{run.seconds * 1e6:.1f} µs"


def _loss(run: Measurement) -> str:
    return NOTHING if run.loss is None else f"{run.loss:#.5g}".rstrip(".")


def _memory(run: Measurement) -> str:
    return NOTHING if run.peak_bytes is None else f"{run.peak_bytes / 1e6:.1f} MB"
