"""The code in the README and the manual runs, and prints what the pages show."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *ROOT.glob("doc/*.md"), *ROOT.glob("doc/reference/*.md")]
# A block of code, and the block of text that shows its output, if one follows.
EXAMPLE = re.compile(r"^```python\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", re.M | re.S)
BLOCKS = {
    page.relative_to(ROOT).as_posix(): blocks
    for page in sorted(PAGES)
    if (blocks := EXAMPLE.findall(page.read_text("utf-8")))
}
NUMBER = re.compile(r"[-+]?\d+\.?\d*")
# What some environments lack or break, and how a block shows that it needs it.
OPTIONAL = {
    "mlforecast": "from mlforecast",
    "skl2onnx": "import skl2onnx",
    "sklearn.callback": ".set_callbacks(",
}


def words_and_numbers(text):
    words = "".join(NUMBER.sub("#", text).split())
    return words, [float(number) for number in NUMBER.findall(text)]


@pytest.mark.filterwarnings("ignore:::mlflow|mlforecast|utilsforecast")
@pytest.mark.parametrize("page", BLOCKS)
def test_a_pages_code_runs_in_order_and_prints_what_it_shows(
    page, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    pytest.importorskip("matplotlib").use("agg")
    assert any("sklearn_ftrl" in code for code, _ in BLOCKS[page])
    names = {"__name__": "__main__"}
    for code, shown in BLOCKS[page]:
        for module, sign in OPTIONAL.items():
            if sign in code:
                pytest.importorskip(module, exc_type=ImportError)
        exec(code, names)
        printed = capsys.readouterr().out
        if shown:
            words, numbers = words_and_numbers(printed)
            shown_words, shown_numbers = words_and_numbers(shown)
            assert words == shown_words, printed
            # The last digits may differ with the platform and the libraries' versions.
            assert numbers == pytest.approx(shown_numbers, rel=0.05, abs=0.02), printed
