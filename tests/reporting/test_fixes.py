"""From the report to a fixes file, and back to a report without the finding."""

import copy
import json
import pickle
import re
import shutil

import pytest
import yaml
from PIL import Image

from tests.helpers import encoded, labels, textured, write
from tfds_catsdogs import DatasetError, prepare, report

ODD = 'train/cat/"a": #<img src=x onerror=alert(1)> & \'é😀\u2028.jpg'


@pytest.fixture
def messy(make_source):
    files = {
        f"{split}/{c}/{n}.jpg": encoded(textured(n + 20 * len(c) + 200 * len(split)))
        for split in ("train", "test")
        for c in ("cat", "no")
        for n in range(3)
    }
    files |= {
        "train/cat/twice.jpg": files["train/cat/0.jpg"],
        "train/no/leak.jpg": files["test/no/0.jpg"],
        ODD: files["train/no/1.jpg"],
        "train/cat/blank.jpg": encoded(Image.new("RGB", (128, 96), "grey")),
        "train/cats/9.jpg": encoded(textured(999)),
    }
    return make_source(files)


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


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_click_save_rebuild(messy, tmp_path):
    from playwright.sync_api import sync_playwright

    found = report(messy, fixes={"rename": {"cats": "cat"}})
    page_path, fixes = found.save_html(tmp_path / "report.html"), tmp_path / "saved.yaml"
    trouble = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_context(offline=True).new_page()
        for event in ("pageerror", "dialog", "console"):
            page.on(event, lambda what: trouble.append(what))
        page.goto(page_path.as_uri())

        def figure(text):
            return page.locator("figure", has_text=text).filter(has=page.locator("form"))

        figure("leak.jpg").first.get_by_label("exclude").check()
        assert figure("leak.jpg").last.get_by_label("exclude").is_checked()
        figure("onerror").first.get_by_label("Another label").select_option(label="no")
        figure("blank.jpg").first.get_by_label("exclude").check()
        figure("blank.jpg").first.get_by_label("keep").check()
        with page.expect_download() as download:
            page.get_by_role("button", name="Save").click()
        download.value.save_as(fixes)
        browser.close()
    assert not trouble
    assert yaml.safe_load(fixes.read_text()) == {
        "exclude": ["train/no/leak.jpg"],
        "relabel": {ODD: "no"},
        "rename": {"cats": "cat"},
    }
    builder = prepare(messy, fixes=fixes)
    assert labels(builder)[ODD] == ("train", "no")
    assert found["leaks"] and found["label_conflicts"]
    assert not report(builder)["leaks"] and not report(builder)["label_conflicts"]
