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
    assert [sum(kind in data for data in shown) for kind in ("text/html", "image/png")] == [3, 2]
    assert "{'class_names': ['cat', 'dog'],'label_conflicts': [],'leaks': []," in re.sub(
        r",\s+(?='[a-z_]+':)", ",", text
    )
    assert float(re.search(r"accuracy ([\d.]+)%; no image has a duplicate", text)[1]) > 85
    predicted = re.findall(r"photo \d.jpg: (\w+)", text)
    assert sum(map(str.__eq__, predicted, ["cat"] * 4 + ["dog"] * 4)) >= 7


def test_the_detector(run, tmp_path):
    printed = run(
        sys.executable, ROOT / "examples/train_detector.py", "--out", tmp_path / "o"
    ).stdout
    assert re.search(r"mAP [\d.]+%; [\d.]+% without the 1 leaked image", printed)
    assert float(re.search(r"mAP50 +([\d.]+)%", printed)[1]) > 60
    assert len(list(tmp_path.glob("o/pre-labels/train/images/*"))) == 4


def test_the_segmenter(run, tmp_path):
    printed = run(
        sys.executable, ROOT / "examples/train_segmenter.py", "--out", tmp_path / "o"
    ).stdout
    assert float(re.search(r"mean IoU ([\d.]+)%", printed)[1]) > 80
    assert (tmp_path / "o/new.png").exists()
