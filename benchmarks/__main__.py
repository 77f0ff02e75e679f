"""Measure sklearn_ftrl beside its peers: time, test loss and peak memory beyond the input.

A full run of a case is saved in benchmarks/results/, from which
`python -m benchmarks.report` writes the tables and charts of the manual.
"""

import argparse
import math
import sys

from benchmarks import records, tables
from benchmarks.cases import CASES, GROUPS, Accuracy, Case, Race, Scaling
from benchmarks.inputs import DataMissing
from benchmarks.measure import Schedule, compare
from benchmarks.scores import OURS, Results, average_over_sets


def parse_options(arguments: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", metavar="CASE", help="cases or groups (default: all)")
    add("--list", action="store_true", help="list the groups and their cases")
    add("--scale", type=float, default=1, help="share of the rows to use; saves nothing")
    add(
        "--repeats",
        type=int,
        help="turns each (default: one if long, five if short, three for a bound)",
    )
    add("--only", choices=["ours"], help="leave out the peers; saves nothing")
    options = parser.parse_args(arguments)
    if unknown := [name for name in options.names if name not in CASES | GROUPS]:
        parser.error(f"no case or group is named {', '.join(unknown)}; see --list")
    if not 0 < options.scale <= 1:
        parser.error("--scale must be above 0 and at most 1")
    if options.repeats is not None and options.repeats < 1:
        parser.error("--repeats must be at least 1")
    return options


def run(case: Case, options: argparse.Namespace) -> Results:
    """Measure a case on each of its sets, printing the measurements as they come."""
    contestants = case.contestants
    if options.only and case.peers:
        contestants = {OURS: contestants[OURS]}
    racing = case.peers if isinstance(case, Race) and not options.only else ()
    schedule = Schedule(case.turns, racing=racing)
    if isinstance(case, Scaling):
        # A bound lies too close to its limit for a single turn to decide it.
        schedule = Schedule(3, math.inf)
    if options.repeats:
        schedule = Schedule(options.repeats, math.inf, racing)

    results = {}
    for task in case.source(options.scale):
        results[task.name] = compare(contestants, task, schedule)
        if isinstance(case, Accuracy):
            print(task.name, tables.side_by_side(results[task.name]), sep="\n", flush=True)
    if not isinstance(case, Accuracy):
        print(tables.side_by_side(average_over_sets(results)))
    return results


def print_verdicts(case: Case, results: Results) -> None:
    if isinstance(case, Scaling):
        print(tables.bounds([(case, results)]))
    elif isinstance(case, Race):
        print(tables.races([(case, results)]))
    elif isinstance(case, Accuracy):
        print(tables.accuracy_by_set(case, results))
        print(tables.accuracy_overall([(case, results)]))


def conclude(name: str, results: Results, options: argparse.Namespace) -> None:
    """Print how the case compares with its targets, and save it if the run was whole."""
    case, is_full_size = CASES[name], options.scale == 1
    if not (options.only and case.peers):
        print_verdicts(case, results)
    elif is_full_size and (saved := records.load(name)):
        print(f"Beside the peers of {saved.environment['Date']}; times are only a guide.\n")
        print_verdicts(case, {s: saved.results.get(s, {}) | results[s] for s in results})
    if is_full_size and not options.only:
        print(f"Saved {records.save(name, results)}\n")


def main(arguments: list[str] | None = None) -> int:
    options = parse_options(arguments)
    if options.list:
        rows = [[g, name, CASES[name].title] for g in GROUPS for name in GROUPS[g]]
        print(tables.markdown(["Group", "Case", "Work"], rows), end="")
        return 0

    failed = []
    chosen = [name for each in options.names or GROUPS for name in GROUPS.get(each, [each])]
    for name in dict.fromkeys(chosen):
        scale = "" if options.scale == 1 else f" (at scale {options.scale:g})"
        print(f"## {name}: {CASES[name].title}{scale}\n", flush=True)
        try:
            results = run(CASES[name], options)
        except DataMissing as reason:
            print(f"Skipped: {reason}.\n")
            continue
        conclude(name, results, options)
        if any(each.error for field in results.values() for each in field.values()):
            failed.append(name)
    if failed:
        print(f"A contestant failed in: {', '.join(failed)}.")
        print('If a peer is missing, install them all with: pip install ".[bench]"')
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
