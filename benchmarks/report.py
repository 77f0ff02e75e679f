"""Write the manual's tables and charts from the saved results.

Run ``python -m benchmarks.report``. A case without results is listed as not measured.
"""

from pathlib import Path
from typing import Any

from benchmarks import charts, records, tables
from benchmarks.cases import ACCURACY, BOUNDS, CASES, FRAMES, GENERAL, SPECIALISTS, SPEED
from benchmarks.scores import average_over_sets

DOC = Path(__file__).resolve().parents[1] / "doc"


def write_report(results_folder: Path = records.RESULTS, doc: Path = DOC) -> list[Path]:
    """Write ``doc/measured/*.md`` and ``doc/images/*.png``, and return their paths."""
    saved = {name: found for name in CASES if (found := records.load(name, results_folder))}
    results = {name: record.results for name, record in saved.items()}

    def with_results(group: dict[str, Any]) -> list[Any]:
        return [(case, results.get(name)) for name, case in group.items()]

    races = [
        (case, found) for case, found in with_results(SPEED | FRAMES | GENERAL) if found
    ]
    fragments = {
        "speed": tables.races(with_results(SPEED), judged=False),
        "frames": tables.races(with_results(FRAMES), judged=False),
        "specialists": tables.races(with_results(SPECIALISTS), judged=False),
        "general": tables.races(with_results(GENERAL), judged=False),
        "bounds": tables.bounds(with_results(BOUNDS), judged=False),
        "accuracy": tables.accuracy_overall(with_results(ACCURACY), judged=False),
        "environment": tables.environment(saved),
        "contestants": "\n".join(
            f"{case.title}:\n\n{tables.side_by_side(average_over_sets(found))}"
            for case, found in with_results(SPEED | FRAMES | SPECIALISTS | GENERAL)
            if found
        ),
    }
    for name, case in ACCURACY.items():
        fragments[name] = tables.accuracy_by_set(case, results.get(name, {}))

    trees = results.get("default_trees", {})
    fragments["blend"] = tables.contestants_overall(ACCURACY["default_trees"], trees)

    figures = {}
    if races:
        figures["speed"] = charts.speed(races)
    if trees:
        figures["accuracy"] = charts.accuracy(ACCURACY["default_trees"], trees)

    paths = []
    for folder in ("measured", "images"):
        (doc / folder).mkdir(parents=True, exist_ok=True)
    for name, fragment in fragments.items():
        paths.append(doc / "measured" / f"{name}.md")
        paths[-1].write_text(fragment, encoding="utf-8")
    for name, figure in figures.items():
        paths.append(doc / "images" / f"{name}.png")
        figure.savefig(paths[-1], dpi=110)
    return paths


if __name__ == "__main__":
    print(*write_report(), sep="\n")
