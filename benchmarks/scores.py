"""The arithmetic that turns measurements into ratios and verdicts."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from statistics import fmean, geometric_mean, median
from typing import NamedTuple

OURS = "sklearn_ftrl"

# A speed counts only if our test loss is at most this many times the peer's.
LEVEL_LOSS = 1.003


@dataclass
class Measurement:
    """What one contestant did on one set. ``seconds`` is None unless it finished."""

    seconds: float | None = None
    loss: float | None = None
    peak_bytes: int | None = None
    turns: int = 0
    stopped_after: float | None = None
    error: str | None = None
    input_size: dict[str, int] = field(default_factory=dict)


Field = dict[str, Measurement]  # By contestant.
Results = dict[str, Field]  # By set.


def average_over_sets(results: Results) -> Field:
    """Give each contestant its mean time and loss, or its first failure to finish."""
    fields = list(results.values())
    return {name: _average([each[name] for each in fields]) for name in fields[0]}


def _average(runs: list[Measurement]) -> Measurement:
    for run in runs:
        if run.seconds is None:
            return run
    losses = [run.loss for run in runs if run.loss is not None]
    peaks = [run.peak_bytes for run in runs if run.peak_bytes is not None]
    return Measurement(
        seconds=fmean(run.seconds for run in runs if run.seconds is not None),
        loss=fmean(losses) if losses else None,
        peak_bytes=max(peaks, default=None),
        turns=sum(run.turns for run in runs),
        input_size=runs[0].input_size,
    )


class Ratios(NamedTuple):
    """Ours beside one peer: above 1 is good for ``speed`` and bad for ``loss``."""

    peer: str
    speed: float
    loss: float | None

    @property
    def is_level(self) -> bool:
        return self.loss is None or self.loss <= LEVEL_LOSS


def against_best(
    measured: Field, peers: Iterable[str], by: str, name: str = OURS
) -> Ratios | None:
    """Compare with the peer lowest ``by`` "seconds" or "loss".

    There is no ratio if a peer failed, since it might have been the best.
    """
    rivals = {peer: measured.get(peer, Measurement(error="not run")) for peer in peers}
    times = {peer: run.seconds for peer, run in rivals.items() if run.seconds is not None}
    ours = measured[name]
    if ours.seconds is None or not times or any(run.error for run in rivals.values()):
        return None
    peer = min(times, key=lambda peer: getattr(rivals[peer], by))
    its_loss = rivals[peer].loss
    loss = None if ours.loss is None or its_loss is None else ours.loss / its_loss
    return Ratios(peer, times[peer] / ours.seconds, loss)


class Overall(NamedTuple):
    """Ratios over several sets. The means are geometric."""

    mean_loss: float
    median_loss: float
    worst_loss: float
    mean_speed: float


def overall(by_set: Sequence[Ratios | None]) -> Overall | None:
    """Summarise the sets' ratios, unless one is lacking."""
    losses = [ratios.loss for ratios in by_set if ratios and ratios.loss is not None]
    if not losses or len(losses) < len(by_set):
        return None
    speed = geometric_mean(ratios.speed for ratios in by_set if ratios)
    return Overall(geometric_mean(losses), median(losses), max(losses), speed)


def serial_fraction(speed_up: float, threads: int = 2) -> float:
    """Return the share of one thread's time that Amdahl's law says is not divided."""
    return (threads / speed_up - 1) / (threads - 1)
