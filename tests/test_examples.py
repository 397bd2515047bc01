import re
import sys

import pytest

from tests.helpers import ROOT

pytestmark = pytest.mark.slow


def test_the_notebook():
    import nbclient
    import nbformat

    notebook = nbformat.read(ROOT / "examples/messy_folder.ipynb", 4)
    nbclient.execute(notebook)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    shown = [output.get("data", {}) for output in outputs]
    text = "".join(o.get("text", "") + o.get("data", {}).get("text/plain", "") for o in outputs)
    assert [sum(kind in data for data in shown) for kind in ("text/html", "image/png")] == [2, 3]
    assert "{'class_names': ['cat', 'dog'],'label_conflicts': [],'leaks': []," in re.sub(
        r",\s+(?='[a-z_]+':)", ",", text
    )
    assert int(re.search(r"Test accuracy: (\d+)%", text)[1]) > 85
    predicted = re.findall(r"photo \d.jpg: (\w+)", text)
    assert sum(map(str.__eq__, predicted, ["cat"] * 4 + ["dog"] * 4)) >= 7


def test_the_detector(run, tmp_path):
    printed = run(
        sys.executable, ROOT / "examples/train_detector.py", "--out", tmp_path / "o"
    ).stdout
    assert re.search(r"Leaks: [1-9]\d*; after the fixes: 0", printed)
    assert float(printed.split()[-1]) > 0.7
    assert {path.stem for path in tmp_path.glob("o/*.png")} == {"training", "mistakes", "new"}
