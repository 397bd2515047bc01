import json

import pytest

from tests.helpers import edit, encoded, labels, picture, write
from tfds_catsdogs import diff, prepare, publish


def test_every_kind_of_change(pets, tmp_path, command, capsys):
    old = prepare(pets)
    entry = publish(old, "pets", tmp_path / "catalog", license="MIT", description="Our pets.")
    trained = next(n for n, (s, _) in labels(old).items() if s == "train" and "dog" in n)
    write(pets, {"bird/0.jpg": None, "cat/2.jpg": encoded(picture("other"))})
    (pets / "cat/1.jpg").unlink()
    (pets / "cat/3.jpg").rename(pets / "dog/x.jpg")
    with pytest.warns(UserWarning, match="in train before"):
        new = prepare(pets, based_on=entry, fixes={"move": {trained: "test"}})
    expected = {
        "added": ["bird/0.jpg"],
        "removed": ["cat/1.jpg"],
        "changed": ["cat/2.jpg"],
        "renamed": [{"path": "dog/x.jpg", "old": "cat/3.jpg", "new": "dog/x.jpg"}],
        "relabelled": [{"path": "dog/x.jpg", "old": ["cat"], "new": ["dog"]}],
        "moved": [{"path": trained, "old": "train", "new": "test"}],
        "classes": [{"class": "bird", "old": None, "new": 2}],
        "trained_on": [trained],
    }
    assert diff(old, new) == diff(entry, new) == expected
    assert not any(diff(old, entry).values())
    capsys.readouterr()
    assert command("diff", entry, new.data_path, "--json") == 0
    assert json.loads(capsys.readouterr().out) == expected
    (entry / "examples.json").unlink()  # As earlier releases published it.
    assert command("diff", entry, new.data_path) == 0
    assert "relabelled  dog/x.jpg: cat to dog" in capsys.readouterr().out
    assert diff(entry, new) == expected

    second = publish(new, "pets", tmp_path / "catalog")
    for page in (second / "index.html", second.parent / "index.md"):
        assert "Since 1.0.0: 1 image added, 1 removed, 1 changed" in page.read_text()
        assert "MIT" in page.read_text() and "Our pets." in page.read_text()


def test_a_rebuild_says_what_changed_and_can_be_compared(pets, capsys, command):
    old = prepare(pets)
    write(pets, ["bird/0.jpg"])
    with pytest.warns(UserWarning, match=r"ids shifted \(cat from id 0 to 1"):
        new = prepare(pets)
    assert "Since the last build: 1 image added; classes: " in capsys.readouterr().err
    assert diff(old, new)["added"] == ["bird/0.jpg"]
    assert command("diff", pets) == 0
    assert "added       bird/0.jpg" in capsys.readouterr().out


def test_a_moved_box_is_a_change_of_label(export, tmp_path):
    source = export("yolo", tmp_path)
    old = prepare(source)
    edit(source / "train/labels/both_jpg.rf.01.txt", " 0.", " 0.3")
    found = diff(old, source)
    assert [change["path"] for change in found["relabelled"]] == ["train/images/both_jpg.rf.01.jpg"]
    assert not found["changed"]


def test_other_credit_inherits_no_licence(pets, export, tmp_path):
    publish(pets, "pets", tmp_path / "catalog", license="MIT")
    source = export("folder", tmp_path)
    write(source, {"README.dataset.txt": "# Others\nLicense: CC BY-NC 4.0\n"})
    assert (publish(source, "pets", tmp_path / "catalog") / "LICENSE").read_text() == "CC BY-NC 4.0"
    both = publish([pets, source], "pets", tmp_path / "catalog")
    assert (both / "LICENSE").read_text() == "folder: CC BY-NC 4.0; pets: unknown"
