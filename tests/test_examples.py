"""The demo runs anywhere."""

import shutil
import subprocess
import sys
from pathlib import Path

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"


def test_the_demo_beats_its_baselines_in_any_folder_without_the_extras(tmp_path):
    # The script's own folder comes first on the path, so these hide the real packages.
    for extra in ("pandas", "polars", "pyarrow", "matplotlib"):
        (tmp_path / f"{extra}.py").write_text("raise ModuleNotFoundError")
    demo = shutil.copy(EXAMPLES / "demo.py", tmp_path)
    run = subprocess.run(
        [sys.executable, demo], cwd=tmp_path, capture_output=True, text=True
    )
    assert (run.returncode, run.stderr) == (0, "")
    rows = [row.split() for row in run.stdout.partition("\n\n")[0].splitlines()[1:]]
    for estimator in ("GBDTClassifier", "FTRLClassifier", "RpropRegressor"):
        forms = {row[row.index(estimator) - 1] for row in rows if estimator in row}
        assert forms == {"dense", "CSR"}
    assert all(float(loss) < 0.9 * float(baseline) for *_, loss, baseline, _ in rows)
