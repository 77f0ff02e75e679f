"""The code in the README and the guides runs."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "doc").glob("*.md"))]
BLOCKS = {
    page.name: blocks
    for page in PAGES
    if (
        blocks := re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)
    )
}
# What some versions of scikit-learn lack or break, and how a block shows that it needs it.
OPTIONAL = {"skl2onnx": "import skl2onnx", "sklearn.callback": ".set_callbacks("}


@pytest.mark.parametrize("page", BLOCKS)
def test_a_pages_code_runs_in_order_and_uses_the_package(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    pytest.importorskip("matplotlib").use("agg")
    assert any("sklearn_ftrl" in block for block in BLOCKS[page])
    names = {"__name__": "__main__"}
    for block in BLOCKS[page]:
        for module, sign in OPTIONAL.items():
            if sign in block:
                pytest.importorskip(module, exc_type=ImportError)
        exec(block, names)
