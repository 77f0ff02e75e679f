"""Saved results: one JSON file per case, with the machine and versions that gave them."""

import json
import os
import platform
from dataclasses import asdict
from datetime import date
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

from benchmarks.models import CORES
from benchmarks.scores import Measurement, Results

RESULTS = Path(__file__).resolve().parent / "results"

_PACKAGES = (
    "sklearn_ftrl",
    "lightgbm",
    "xgboost",
    "xgboost-cpu",
    "catboost",
    "hessboost",
    "lleaves",
    "tl2cgen",
    "ydf",
    "vowpalwabbit",
    "scikit-learn",
    "numpy",
    "scipy",
    "pandas",
)
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OMP_WAIT_POLICY", "OPENBLAS_NUM_THREADS")


class Record(NamedTuple):
    """The results of one case, and where they were measured."""

    results: Results
    environment: dict[str, str]


def save(name: str, results: Results, folder: Path = RESULTS) -> Path:
    record = {"environment": describe_environment(), "results": results}
    folder.mkdir(exist_ok=True)
    path = folder / f"{name}.json"
    path.write_text(json.dumps(record, indent=1, default=asdict) + "\n")
    return path


def load(name: str, folder: Path = RESULTS) -> Record | None:
    path = folder / f"{name}.json"
    if not path.is_file():
        return None
    record = json.loads(path.read_text())
    results = {
        set_name: {contestant: Measurement(**run) for contestant, run in field.items()}
        for set_name, field in record["results"].items()
    }
    return Record(results, record["environment"])


def describe_environment() -> dict[str, str]:
    from sklearn_ftrl._kernels.base import runtime

    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    installed = {package.name: package.version for package in metadata.distributions()}
    return {
        "Date": date.today().isoformat(),
        "Processor": _processor(),
        "Cores": str(CORES),
        "Instruction set": runtime.simd_level(),
        "Memory": f"{memory / 2**30:.0f} GiB",
        "System": f"{platform.system()} {platform.machine()}",
        "Python": platform.python_version(),
        **{name: installed[name] for name in _PACKAGES if name in installed},
        **{name: os.environ[name] for name in _THREAD_VARIABLES if name in os.environ},
    }


def _processor() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    for line in cpuinfo.read_text().splitlines() if cpuinfo.exists() else ():
        if line.startswith("model name"):
            return line.partition(":")[2].strip()
    return platform.processor() or platform.machine()
