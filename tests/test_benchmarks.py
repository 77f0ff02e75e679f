"""The benchmark harness draws the right conclusions from what it measures."""

import importlib
import pkgutil
import signal
import sys
from functools import partial

import numpy as np
import pytest

pytest.importorskip("pandas")
pytest.importorskip("pyarrow")

import benchmarks
from benchmarks import __main__ as command
from benchmarks import inputs, measure, records, scores, suite, tables, workloads
from benchmarks.cases import CASES
from benchmarks.measure import Contestant, Schedule
from benchmarks.scores import OURS, Measurement, Ratios
from benchmarks.trials import Trial


def race(ours, **peers):
    """Return a set's measurements for fit_tall, in which unnamed peers were stopped."""
    stopped = {name: Measurement(stopped_after=20) for name in CASES["fit_tall"].peers}
    return {OURS: ours} | stopped | peers


def last_row(table):
    return [cell.strip() for cell in table.splitlines()[-1].strip("|").split("|")]


@pytest.mark.parametrize(
    ("seconds", "loss", "ratio", "verdict"),
    [
        (2, 0.501, "4.50×", "met"),
        (2.5, 0.4, "3.60×", "met"),
        (2, 0.502, "4.50×", "missed: loss not within 0.3%"),
        (3, 0.5, "3.00×", "missed; floor of 2.4× met"),
        (18, 0.5, "0.50×", "missed; floor of 2.4× missed"),
    ],
)
def test_speed_and_loss_are_judged_by_the_fastest_peer(seconds, loss, ratio, verdict):
    peers = {"LightGBM": Measurement(9, 0.5), "XGBoost": Measurement(10, 0.3)}
    results = {"set": race(Measurement(seconds, loss), **peers)}
    row = last_row(tables.races([(CASES["fit_tall"], results)]))
    assert (row[2], row[3], row[-1]) == ("LightGBM, 9.00 s", ratio, verdict)


def test_a_peer_that_quantises_sets_the_speed_but_not_the_loss():
    peers = {"LightGBM": Measurement(9, 0.5), "LightGBM quantised": Measurement(8, 0.6)}
    ratios = CASES["fit_tall"].judge(race(Measurement(2, 0.55), **peers))
    assert ratios == ("LightGBM quantised", 4, pytest.approx(1.1))


@pytest.mark.parametrize(("loss", "verdict"), [(0.4, "met"), (0.5, tables.NOT_LEVEL)])
def test_losses_on_frames_are_judged_by_their_mean(loss, verdict):
    def frame(name, ours):
        return CASES[name], {
            "set": race(Measurement(1, ours), LightGBM=Measurement(9, 0.5))
        }

    table = tables.races([frame("fit_adult", 0.6), frame("fit_bank", loss)])
    assert [last_row(row)[-1] for row in table.splitlines()[2:]] == ["met", "met", verdict]


def test_no_ratio_is_claimed_when_a_peer_failed():
    peers = {"LightGBM": Measurement(error="not installed"), "XGBoost": Measurement(9, 0.5)}
    measured = race(Measurement(1, 0.5), **peers)
    assert scores.against_best(measured, CASES["fit_tall"].peers, by="seconds") is None


def test_accuracy_is_judged_by_the_peer_with_the_lowest_loss():
    measured = {
        OURS: Measurement(2, 0.3),
        "a": Measurement(1, 0.5),
        "b": Measurement(8, 0.4),
    }
    ratios = scores.against_best(measured, ["a", "b"], by="loss")
    assert ratios == ("b", 4, pytest.approx(0.75))


def test_seeds_are_averaged_before_they_are_compared():
    results = {"0": {OURS: Measurement(1, 0.2, 10)}, "1": {OURS: Measurement(3, 0.6, 30)}}
    mean = scores.average_over_sets(results)[OURS]
    assert (mean.seconds, mean.loss, mean.peak_bytes) == (2, pytest.approx(0.4), 30)


def test_sets_are_summarised_by_geometric_means_median_and_worst():
    by_set = [Ratios("a", 1, 0.25), Ratios("a", 10, 1), Ratios("a", 100, 0.5)]
    assert scores.overall(by_set) == pytest.approx((0.5, 0.5, 1, 10))
    assert scores.overall([*by_set, None]) is None


@pytest.mark.parametrize(("speed_up", "fraction"), [(2, 0), (1.6, 0.25), (1, 1)])
def test_serial_fraction_follows_amdahl(speed_up, fraction):
    assert scores.serial_fraction(speed_up) == pytest.approx(fraction)


def test_bounds_on_time_and_memory_are_judged_each_way():
    size = {"rows": 10, "columns": 10, "entries": 100}
    measured = {
        "all": Measurement(13, 1, 200, input_size=size),
        "a tenth": Measurement(1, 1, 20),
    }
    rows = tables.bounds([(CASES["more_rows"], {"set": measured})]).splitlines()[2:]
    assert [last_row(row)[2:] for row in rows] == [
        ["13.000", "≤ 12", "missed"],
        ["10.000", "≤ 12", "met"],
        ["0.500", "≤ 0.9", "met"],
    ]


def test_a_peer_may_take_twice_the_fastest_finished_peer():
    assert measure.time_limit([[30], [], [10, 11, 90]]) == 22
    assert measure.time_limit([[0.01]]) == measure.EARLIEST_STOP_SECONDS
    assert measure.time_limit([[], []]) == measure.HUNG_SECONDS


def allocates(n_bytes, task):
    np.ones(4 * n_bytes, np.uint8)  # Preparation must not count.
    return Trial(lambda: np.ones(n_bytes, np.uint8).size, float)


def hangs_after_warming_up(task):
    return Trial(signal.pause if len(task.y) > 100 else int, float)


def raises(task):
    raise ImportError("no such peer")


@pytest.mark.skipif(sys.platform != "linux", reason="peak memory is measured on Linux")
def test_contestants_are_measured_apart_and_may_hang_or_fail():
    contestants = {
        "sound": Contestant(partial(allocates, 40_000_000), inputs.a_tenth),
        "hung": Contestant(hangs_after_warming_up),
        "broken": Contestant(raises),
    }
    (task,) = inputs.generated(workloads.dense, 1_000, 4, test_rows=0)(1)
    measured = measure.compare(contestants, task, Schedule(1, racing=("sound", "hung")))
    sound, hung, broken = measured.values()
    assert (sound.loss, sound.input_size["rows"]) == (40_000_000, 100)
    assert sound.peak_bytes == pytest.approx(40_000_000, rel=0.15)
    assert hung.seconds is None
    assert hung.stopped_after >= 2 * sound.seconds
    assert broken.error == "ImportError: no such peer"


@pytest.mark.parametrize(
    ("options", "saved"),
    [([], ["fit_tall"]), (["--scale", "0.5"], []), (["--only", "ours"], [])],
)
def test_only_whole_runs_are_saved(options, saved, monkeypatch):
    names = []
    monkeypatch.setattr(command, "run", lambda *_: {"set": race(Measurement(1, 0.5))})
    monkeypatch.setattr(records, "save", lambda name, _: names.append(name))
    assert command.main(["fit_tall", *options]) == 0
    assert names == saved


def test_a_case_without_its_real_sets_is_skipped(monkeypatch, tmp_path, capsys):
    monkeypatch.setattr(suite, "OPEN_SUITE", tmp_path)
    assert command.main(["fit_adult"]) == 0
    assert "Skipped: it needs the real data sets" in capsys.readouterr().out


def test_the_report_shows_saved_results_and_admits_the_rest(tmp_path):
    pytest.importorskip("matplotlib")
    from benchmarks.report import write_report

    results = {"set": race(Measurement(2, 0.5), LightGBM=Measurement(9, 0.5))}
    records.save("fit_tall", results, tmp_path)
    written = {path.name: path for path in write_report(tmp_path, tmp_path)}
    tall, wide, *_ = written["speed.md"].read_text(encoding="utf-8").splitlines()[2:]
    assert (last_row(tall)[3], last_row(wide)[-1]) == ("4.50×", "not measured")
    assert "> 20.0 s" in written["contestants.md"].read_text(encoding="utf-8")
    assert written["speed.png"].stat().st_size > 0
    for name in ("speed.md", "general.md", "bounds.md", "accuracy.md"):
        header = last_row(written[name].read_text(encoding="utf-8").splitlines()[0])
        assert header[-1] in ("Our loss", "Measured")


@pytest.mark.parametrize(
    "module", [m.name for m in pkgutil.iter_modules(benchmarks.__path__)]
)
def test_every_script_imports_and_describes_itself(module):
    pytest.importorskip("matplotlib")
    pytest.importorskip({"adam": "torch", "exports": "duckdb"}.get(module, "distributed"))
    assert importlib.import_module(f"benchmarks.{module}").__doc__
