"""From the report to a fixes file, and back to a report without the finding."""

import copy
import json
import pickle
import re
import shutil

import pytest
import yaml

from tests.helpers import ROOT, labels, write
from tests.reporting.conftest import ODD
from tfds_catsdogs import DatasetError, prepare, report


def test_sure_cases_are_active_and_judgements_are_comments(messy, tmp_path):
    path = report(messy).draft_fixes(tmp_path / "fixes.yaml")
    sure = ["train/cat/blank.jpg", "train/cat/twice.jpg", "train/no/leak.jpg"]
    drafted = yaml.safe_load(path.read_text())
    assert sorted(drafted.pop("exclude")) == sure and not any(drafted.values())
    found = report(messy, fixes=path)
    assert not found["leaks"] and not found["blank"]
    assert found["label_conflicts"] == [[ODD, "train/no/1.jpg"]]
    assert found["similar_classes"] == [["cat", "cats"]]

    found.draft_fixes(path)
    assert sorted(yaml.safe_load(path.read_text())["exclude"]) == sure
    edited, count = re.subn(r'(?m)^  # ("train/cat/|"cats")', r"  \1", path.read_text())
    path.write_text(edited)
    found = report(messy, fixes=path)
    assert count == 2 and not found["label_conflicts"] and found["class_names"] == ["cat", "no"]
    with pytest.raises(DatasetError, match="left as it is"):
        found.draft_fixes(path)
    assert path.read_text() == edited


def test_the_command_drafts(messy, command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert command("report", messy, "--draft-fixes", "--fail-on", "leaks") == 1
    assert command("report", messy, "--fixes", "fixes.yaml", "--fail-on", "leaks", "blank") == 0
    write(tmp_path, {"mine.yaml": "exclude: []"})
    assert command("report", messy, "--draft-fixes", "mine.yaml") == 2


def test_a_report_is_still_plain_data(pets):
    found = report(pets)
    assert json.loads(json.dumps(found)) == yaml.safe_load(yaml.safe_dump(found)) == found
    assert pickle.loads(pickle.dumps(found)) == copy.deepcopy(found) == found


def test_unlike_names_are_not_called_similar(make_source):
    alike = ["golden retriever", "Golden_Retreiver", "puppy", "puppies", "sparrow", "sparow"]
    unlike = ["bat", "cat", "class 1", "class 11", "male", "female", "mouse", "moose", "1_2", "12"]
    found = report(make_source([f"{name}/0.jpg" for name in alike + unlike]))
    assert sorted(name for pair in found["similar_classes"] for name in pair) == sorted(alike)


def test_a_kept_finding_stays_reviewed_until_its_group_grows(messy, command, tmp_path, capsys):
    pair = ["train/cat/0.jpg", "train/cat/twice.jpg"]
    fixes = write(tmp_path, {"f.json": json.dumps({"keep": [*pair, "train/cat/blank.jpg"]})})
    found = report(messy, fixes=fixes / "f.json")
    assert found["reviewed"] == {"duplicates": [pair], "blank": [["train/cat/blank.jpg"]]}
    assert pair in found["duplicates"]
    drafted = yaml.safe_load(found.draft_fixes(tmp_path / "draft.yaml").read_text())
    assert drafted["exclude"] == ["train/no/leak.jpg"] and len(drafted["keep"]) == 3
    assert command("report", messy, "--fixes", fixes / "f.json", "--fail-on", "blank") == 0
    assert "Reviewed and kept: duplicates 1, blank images 1." in capsys.readouterr().out

    shutil.copy(messy / pair[0], messy / "train/cat/thrice.jpg")
    assert "duplicates" not in report(messy, fixes=fixes / "f.json")["reviewed"]


def test_a_kept_leak_still_counts(messy, command, tmp_path):
    fixes = write(tmp_path, {"f.yaml": "keep: [train/no/leak.jpg, test/no/0.jpg]"}) / "f.yaml"
    assert command("report", messy, "--fixes", fixes, "--fail-on", "leaks") == 1
    assert report(messy, fixes=fixes)["leaked"]["test"]["copies"] == 1


def test_keep_overrides_a_pattern_but_not_an_exclusion_by_name(pets):
    builder = prepare(pets, fixes={"exclude": ["cat/?.jpg"], "keep": ["cat/3.jpg"]})
    assert [name for name in labels(builder) if name.startswith("cat")] == ["cat/3.jpg"]
    with pytest.raises(DatasetError, match="also listed under keep"):
        prepare(pets, fixes={"exclude": ["cat/3.jpg"], "keep": ["./cat/3.jpg", "cat/3.jpg"]})


def test_a_file_that_a_released_page_saved_still_builds(messy):
    found = report(messy, fixes=ROOT / "tests/released/fixes-1/fixes.yaml")
    assert not (found["leaks"] or found["label_conflicts"] or found["unmatched_fixes"])
    assert found["class_names"] == ["cat", "no"] and list(found["reviewed"]) == ["duplicates"]
