"""Run contestants in turn, each in a process of its own, and record what they cost."""

import ctypes
import gc
import multiprocessing
import os
import signal
import statistics
import time
import traceback
import warnings
from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing, suppress
from multiprocessing.connection import Connection
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import joblib
import scipy.sparse as sp

from benchmarks import inputs
from benchmarks.scores import Measurement
from benchmarks.suite import Task
from benchmarks.trials import Trial

# A turn repeats a short call for this long, and counts as the median of those calls.
TURN_SECONDS = 0.1
# A contestant takes no more turns once they add up to this, unless their number is given.
ENOUGH_SECONDS = 4.0
# A peer is stopped at twice a finished peer's time, but never so early that noise decides.
EARLIEST_STOP_SECONDS = 2.0
# Any step that takes this long has hung.
HUNG_SECONDS = 3600.0


class Contestant(NamedTuple):
    """How to set up a trial, and the form in which it gets its data."""

    prepare: Callable[[Task], Trial]
    form: inputs.Form = inputs.as_given


class Schedule(NamedTuple):
    """How many turns to take, and which contestants may be stopped for being slow."""

    turns: int
    enough_seconds: float = ENOUGH_SECONDS
    racing: tuple[str, ...] = ()


def compare(
    contestants: Mapping[str, Contestant], task: Task, schedule: Schedule
) -> dict[str, Measurement]:
    """Measure the contestants on one task, alternating between them."""
    with TemporaryDirectory() as folder, ExitStack() as workers:
        task_file = Path(folder) / "task.joblib"
        joblib.dump(task, task_file)
        field = {
            name: workers.enter_context(closing(Worker(contestant, task_file)))
            for name, contestant in contestants.items()
        }
        for _ in range(schedule.turns):
            for name, worker in field.items():
                if worker.is_running and sum(worker.times) < schedule.enough_seconds:
                    rivals = schedule.racing if name in schedule.racing else ()
                    worker.take_turn(time_limit([field[r].times for r in rivals]))
        return {name: worker.finish() for name, worker in field.items()}


def time_limit(times_of_peers: list[list[float]]) -> float:
    """Return how long a peer may run, given the times that the peers have so far."""
    finished = [statistics.median(times) for times in times_of_peers if times]
    return max(EARLIEST_STOP_SECONDS, 2 * min(finished)) if finished else HUNG_SECONDS


class Worker:
    """A contestant's process, which keeps OpenMP runtimes, peaks and crashes apart."""

    def __init__(self, contestant: Contestant, task_file: Path) -> None:
        # The server has imported scikit-learn, but no peer, and has started no OpenMP team.
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(["benchmarks.cases"])
        self.pipe, far_end = context.Pipe()
        self.process = context.Process(target=_serve, args=(contestant, task_file, far_end))
        self.process.start()
        far_end.close()
        self.is_running = True
        self.times: list[float] = []
        self.result = Measurement()
        self.result.input_size = self._ask("prepare", HUNG_SECONDS) or {}

    def take_turn(self, limit: float) -> None:
        # One slow turn must not put out a peer that has already finished in time.
        answer = self._ask("run", HUNG_SECONDS if self.times else limit)
        if answer is not None:
            seconds, peak_bytes = answer
            self.times.append(seconds)
            if peak_bytes is not None:
                self.result.peak_bytes = max(self.result.peak_bytes or 0, peak_bytes)

    def finish(self) -> Measurement:
        if self.is_running:
            self.result.loss = self._ask("score", HUNG_SECONDS)
        if self.is_running:
            self.result.seconds = statistics.median(self.times)
            self.result.turns = len(self.times)
        return self.result

    def close(self) -> None:
        """End the process, and the workers that it has started."""
        if self.process.pid and self.process.is_alive():
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGTERM)
            self.process.kill()
        self.process.join()
        self.is_running = False

    def _ask(self, step: str, limit: float) -> Any:
        """Return the answer to a step, or record why there is none and return None."""
        try:
            self.pipe.send(step)
            if self.pipe.poll(limit):
                answer, self.result.error = self.pipe.recv()
                if self.result.error is None:
                    return answer
            elif step == "run":
                self.result.stopped_after = limit
            else:
                self.result.error = f"no answer to '{step}' in {limit:.0f} s"
        except (EOFError, ConnectionError):
            self.process.join()
            self.result.error = f"its process ended with code {self.process.exitcode}"
        self.close()
        return None


def _serve(contestant: Contestant, task_file: Path, pipe: Connection) -> None:
    """Answer "prepare", then any number of "run", then "score"."""
    os.setpgrp()
    os.chdir(task_file.parent)
    # Warm-ups and single passes do not converge, and joblib's workers get no clean exit.
    warnings.simplefilter("ignore")
    os.environ["PYTHONWARNINGS"] = "ignore"
    try:
        pipe.recv()
        task = contestant.form(joblib.load(task_file))
        contestant.prepare(inputs.warm_up_sample(task)).call()
        trial = contestant.prepare(task)
        _release_free_memory()
        pipe.send((_size_of(task.X), None))
        outcome = None
        while pipe.recv() == "run":
            outcome = None  # The last turn's model must not count towards this one's peak.
            outcome, seconds, peak_bytes = _take_turn(trial.call)
            pipe.send(((seconds, peak_bytes), None))
        pipe.send((trial.loss(outcome), None))
        pipe.recv()  # Stay, so that `close` finds the process group.
    except EOFError:
        pass
    except Exception as error:
        traceback.print_exc()
        pipe.send((None, f"{type(error).__name__}: {error}".splitlines()[0]))


def _take_turn(call: Callable[[], Any]) -> tuple[Any, float, int | None]:
    """Return a call's outcome, its median time and the memory that it added at its peak."""
    before = _reset_peak_memory()
    outcome, seconds = _timed(call)
    peak_bytes = None if before is None else _peak_memory() - before
    times, total = [seconds], seconds
    while total < TURN_SECONDS:
        times.append(_timed(call)[1])
        total += times[-1]
    return outcome, statistics.median(times), peak_bytes


def _timed(call: Callable[[], Any]) -> tuple[Any, float]:
    start = time.perf_counter()
    outcome = call()
    return outcome, time.perf_counter() - start


def _release_free_memory() -> None:
    """Give freed pages back, or a call could reuse them without raising the peak."""
    gc.collect()
    with suppress(AttributeError):  # Only glibc has it.
        ctypes.CDLL(None).malloc_trim(0)


def _reset_peak_memory() -> int | None:
    """Lower the process's peak to its present size and return it; None except on Linux."""
    try:
        Path("/proc/self/clear_refs").write_text("5")
    except OSError:
        return None
    return _peak_memory()


def _peak_memory() -> int:
    status = Path("/proc/self/status").read_text()
    return 1024 * int(status.partition("VmHWM:")[2].split()[0])


def _size_of(X: Any) -> dict[str, int]:
    rows, columns = X.shape
    entries = X.nnz if sp.issparse(X) else rows * columns
    return {"rows": rows, "columns": columns, "entries": int(entries)}
