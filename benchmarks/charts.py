"""The manual's two charts: speed ratios, and loss against time at the defaults."""

from collections.abc import Sequence
from textwrap import fill

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from benchmarks.cases import Accuracy, Race
from benchmarks.scores import OURS, Results, against_best, average_over_sets, overall

BLUE, ORANGE, GREY = "#0072b2", "#e69f00", "#555555"
COLOURS = (BLUE, GREY, ORANGE, "#009e73", "#cc79a7")
# One peer's bad set must not flatten the rest of the chart.
HIGHEST_LOSS_SHOWN = 1.3


def speed(cases: Sequence[tuple[Race, Results]]) -> Figure:
    """Draw a bar from the fastest peer's speed to ours for each case."""
    figure = Figure(figsize=(10, 1.4 + 0.36 * len(cases)), layout="constrained")
    axes = figure.subplots()
    for row, (case, results) in enumerate(cases):
        ratios = case.judge(average_over_sets(results))
        if ratios is None:
            continue
        is_level = ratios.is_level or case.pools_loss
        colour = BLUE if is_level else ORANGE
        axes.barh(row, ratios.speed - 1, left=1, height=0.6, color=colour)
        note = f"{ratios.speed:.1f}× {ratios.peer}"
        note += "" if is_level else "\n(our loss is higher)"
        axes.text(
            1.02, row, note, size=9, va="center", transform=axes.get_yaxis_transform()
        )
    axes.axvline(1, color=GREY, linewidth=1)
    titles = [fill(case.title.replace("`", ""), width=42) for case, _ in cases]
    axes.set_yticks(range(len(cases)), titles, fontsize=9)
    axes.set_ylim(len(cases) - 0.4, -0.6)
    axes.use_sticky_edges = False
    _ratio_axis(axes, "Speed as a multiple of the fastest peer's")
    return figure


def accuracy(case: Accuracy, results: Results) -> Figure:
    """Draw each library's loss against its time, both relative to the case's peer."""
    figure = Figure(figsize=(8, 5), layout="constrained")
    axes = figure.subplots()
    for name, colour in zip(case.contestants, COLOURS, strict=True):
        by_set = [against_best(m, case.peers, "loss", name) for m in results.values()]
        means = overall(by_set)
        if means is None:
            continue
        for _, speed_ratio, loss in filter(None, by_set):
            if loss is not None:
                marker = "^" if loss > HIGHEST_LOSS_SHOWN else "o"
                point = 1 / speed_ratio, min(loss, HIGHEST_LOSS_SHOWN)
                axes.plot(*point, marker, color=colour, alpha=0.45, markersize=5)
        axes.plot(
            1 / means.mean_speed,
            min(means.mean_loss, HIGHEST_LOSS_SHOWN),
            "*" if name == OURS else "D",
            color=colour,
            markeredgecolor="white",
            markersize=20 if name == OURS else 11,
            label=f"{name}: {means.mean_loss:.3f}",
            zorder=3,
        )
    peer = case.peers[0]
    axes.axhline(1, color=GREY, linewidth=1, zorder=0)
    _ratio_axis(axes, f"Fit time as a multiple of {peer}'s")
    axes.set_ylabel(f"Test loss as a multiple of {peer}'s")
    axes.set_title(
        f"Defaults on {len(results)} real sets; lower and further left is better\n"
        f"Small marks are sets; losses above {HIGHEST_LOSS_SHOWN} are drawn at the top",
        fontsize=11,
    )
    figure.legend(
        title="Geometric mean", loc="outside right center", frameon=False, labelspacing=1
    )
    return figure


def _ratio_axis(axes: Axes, label: str) -> None:
    axes.set_xscale("log")
    axes.set_xlabel(label)
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda ratio, _: f"{ratio:g}×"))
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.grid(axis="x", alpha=0.3)
    axes.set_axisbelow(True)
    axes.spines[["top", "right"]].set_visible(False)
