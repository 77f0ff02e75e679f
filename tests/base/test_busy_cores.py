"""The guard that goes on with one thread while other programs hold the cores."""

from types import SimpleNamespace

import pytest

from sklearn_ftrl._base import busy_cores


@pytest.mark.parametrize(
    ("cpu_share", "n_preemptions", "is_busy"),
    [(1, 5, False), (0.5, 0, False), (0.5, 5, True)],
)
def test_threads_pause_only_if_the_core_was_taken(
    cpu_share, n_preemptions, is_busy, monkeypatch
):
    state = SimpleNamespace(now=1.0, levels=1, seen=[])

    def step():
        state.now += 0.05
        state.seen.append(state.levels)

    def swap(levels):
        before, state.levels = state.levels, levels
        return before

    clocks = SimpleNamespace(
        monotonic=lambda: state.now, thread_time=lambda: cpu_share * state.now
    )
    monkeypatch.setattr(busy_cores, "time", clocks)
    monkeypatch.setattr(busy_cores, "swap_parallel_levels", swap)
    monkeypatch.setattr(
        busy_cores, "_count_preemptions", lambda: n_preemptions * len(state.seen)
    )
    guard = busy_cores.ThreadGuard()
    for _ in range(10):
        guard.run(step)
    assert (0 in state.seen) == is_busy
    assert 1 in state.seen[2:] and state.levels == 1
