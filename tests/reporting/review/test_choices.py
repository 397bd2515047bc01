"""What is chosen in the page is kept, saved, built, and can be taken back."""

import shutil

import pytest
import yaml
from playwright.sync_api import expect

from tests.helpers import encoded, labels, textured, write
from tests.reporting.conftest import ODD
from tfds_catsdogs import DatasetError, prepare, report

pytestmark = pytest.mark.slow
SURE = ["train/cat/blank.jpg", "train/cat/twice.jpg", "train/no/leak.jpg"]


@pytest.mark.parametrize(
    "fixes", ["", "rename: {cats: cat}\nkeep: [train/cat/blank.jpg, gone.jpg]"]
)
@pytest.mark.filterwarnings("ignore:Not applied")
def test_an_untouched_page_saves_the_draft(messy, command, review, tmp_path, fixes):
    page, draft = tmp_path / "page.html", tmp_path / "draft.yaml"
    given = ["--fixes", write(tmp_path, {"given.yaml": fixes}) / "given.yaml"]
    assert command("report", messy, *given, "--html", page, "--draft-fixes", draft) == 0
    user = review(page)
    assert user.save().read_bytes() == draft.read_bytes()
    text = user.page.inner_text("body")
    assert "--fixes fixes.yaml" in text and "--duplicates group" in text and "='" not in text


def test_choose_save_rebuild_and_find_nothing_open(messy, review):
    user = review(report(messy))
    expect(user.page.locator(".headline")).to_contain_text("1 of the 6 images in test")
    assert "leak.jpg" not in user.page.inner_text("#duplicates")
    user.choose("onerror", "Class", "no")
    user.press("Keep all as they are", "#duplicates")
    user.press("Accept: rename cats to cat")
    user.choose("train/no/leak.jpg", "Split", "test")
    expect(user.status).to_contain_text("4 of 4 settled")
    fixes = user.save()

    builder = prepare(messy, fixes=fixes)
    built = labels(builder)
    assert built[ODD] == ("train", "no") and built["train/no/leak.jpg"] == ("test", "no")
    assert built["train/cats/9.jpg"] == ("train", "cat")
    assert "train/cat/twice.jpg" in built and "train/cat/blank.jpg" not in built
    again = review(report(builder))
    assert "twice.jpg" not in again.page.inner_text("#duplicates")
    assert "twice.jpg" in again.page.text_content("#reviewed")
    expect(again.page.locator(".headline")).to_contain_text("No held-out image")

    with pytest.raises(DatasetError, match="left as it is"):
        report(messy).draft_fixes(fixes)
    assert yaml.safe_load(report(builder).draft_fixes(fixes).read_text())["move"]


def test_choices_outlive_a_reload_another_tab_and_a_rebuild(messy, review):
    user = review(report(messy))
    other_tab = review(user.folder / "report.html")
    user.press("Keep", user.card("blank.jpg"))
    user.press("Accept: rename cats to cat")
    user.choose("onerror", "Class", "no")
    expect(other_tab.card("onerror").get_by_label("Class")).to_have_value("no")
    user.page.reload()
    expect(user.status).to_contain_text("Not saved yet. Your earlier choices are restored.")
    assert user.is_on("Keep", "blank.jpg")

    write(messy, {"train/cat/new.jpg": encoded(textured(555))})
    saved = review(report(messy)).saved()
    assert saved["keep"] == ["train/cat/blank.jpg"] and saved["relabel"] == {ODD: "no"}
    assert saved["rename"] == {"cats": "cat"}


@pytest.mark.parametrize("was_applied", [False, True])
def test_an_image_that_was_brought_back_stays_in_the_next_round(messy, review, was_applied):
    found = report(messy, fixes={"exclude": ["train/cat/blank.jpg"] * was_applied})
    user = review(found)
    if was_applied:
        user.press("Undo this fix")
    else:
        user.choose("blank.jpg", "Class", "no")
    fixes = user.save()
    with pytest.raises(DatasetError, match="left as it is"):
        found.draft_fixes(fixes)
    assert "train/cat/blank.jpg" not in review(report(messy, fixes=fixes)).saved()["exclude"]


def test_without_the_sources_classes_a_doubtful_label_is_not_saved(messy, review, data_dir):
    builder = prepare(messy, fixes={"rename": {"cats": "kitten"}})
    shutil.rmtree(data_dir / ".picture-facts")
    user = review(report(builder))
    user.choose("test/no/1.jpg", "Class", "kitten")
    user.press("Undo this fix")
    user.press("Save fixes.yaml")
    expect(user.status).to_contain_text("a rename that you undid")


def test_a_conflict_shows_the_copy_that_was_dropped(make_source, review):
    same = encoded(textured(1))
    files = {"train/a/1.jpg": same, "test/b/1.jpg": same, "train/b/2.jpg": None}
    user = review(report(make_source(files | {"train/a/3.jpg": None}), duplicates="drop_leaks"))
    expect(user.card("train/a/1.jpg")).to_contain_text("Not in the dataset")
    expect(user.card("test/b/1.jpg").get_by_label("Class")).to_have_value("b")


def test_earlier_fixes_show_their_images_and_can_be_undone(messy, review):
    fixes = {
        "exclude": ["train/no/2.jpg", "test/cat/*"],
        "relabel": {"train/cat/1.jpg": "no"},
        "rename": {"cats": "kitten"},
    }
    user = review(report(messy, fixes=fixes))
    earlier = user.page.locator("#earlier")
    assert earlier.locator("svg image").count() == earlier.locator(".card").count() == 6
    expect(user.card("train/cat/1.jpg", "#earlier")).to_contain_text("was cat")
    user.choose("test/no/1.jpg", "Class", "kitten")
    for text in ("train/no/2.jpg", "relabel train/cat/1.jpg", "rename cats"):
        user.press("Undo this fix", earlier.locator(".entry", has_text=text))
    expect(user.card("train/cat/1.jpg", "#earlier").get_by_label("Class")).to_have_value("cat")

    built = labels(prepare(messy, fixes=user.save()))
    assert "train/no/2.jpg" in built and "test/cat/0.jpg" not in built
    assert built["train/cat/1.jpg"][1] == "cat"
    assert built["test/no/1.jpg"][1] == built["train/cats/9.jpg"][1] == "cats"


def test_cards_show_the_class_that_the_next_build_gives(messy, review):
    user = review(report(messy, fixes={"rename": {"cats": "cat"}}))
    menu = user.card("train/cats/9.jpg", "#earlier").get_by_label("Class")
    user.press("Undo this fix")
    expect(menu).to_have_value("cats")
    user.choose("train/cats/9.jpg", "Class", "cat")
    user.choose("test/no/1.jpg", "Class", "cats")
    built = labels(prepare(messy, fixes=user.save()))
    assert (built["train/cats/9.jpg"][1], built["test/no/1.jpg"][1]) == ("cat", "cats")

    user = review(report(messy))
    user.press("Accept: rename cats to cat")
    expect(user.card("train/cats/9.jpg").get_by_label("Class")).to_have_value("cat")


def test_a_choice_after_the_last_save_reaches_the_next_round(messy, review):
    user = review(report(messy))
    fixes = shutil.copy(user.save(), user.folder / "fixes.yaml")
    user.press("Exclude", user.card("onerror"))
    assert ODD in review(report(messy, fixes=fixes)).saved()["exclude"]


def test_a_label_brings_an_image_back_from_a_loaded_pattern(messy, review):
    user = review(report(messy))
    user.load("exclude: [train/cats/**]\nrelabel: {test/cat/1.jpg: No}", "Check its label No")
    user.choose("test/cat/1.jpg", "Class", "no")
    user.choose("train/cats/9.jpg", "Class", "no")
    assert labels(prepare(messy, fixes=user.save()))["train/cats/9.jpg"] == ("train", "no")


def test_a_class_that_a_fix_made_can_be_merged(messy, review):
    user = review(report(messy, fixes={"rename": {"cats": "Cat"}}))
    user.press("Accept: rename Cat to cat")
    found = report(messy, fixes=user.save())
    assert found["class_names"] == ["cat", "no"] and not found["unmatched_fixes"]


def test_a_loaded_file_joins_the_choices_and_a_saved_one_restores_them(messy, review):
    user = review(report(messy))
    mine = "exclude:\r\n- test/cat/*  # all\r\nkeep: [.\\train\\cat\\blank.jpg]\r\n"
    user.load(mine.encode("utf-16"), "Loaded 2 fixes")
    assert user.is_on("Keep", "blank.jpg")
    expect(user.page.locator("#loaded")).to_contain_text("exclude test/cat/*")
    user.press("Exclude", user.card("twice.jpg"))
    text = user.save().read_text()
    assert sorted(yaml.safe_load(text)["exclude"]) == ["test/cat/*", "train/no/leak.jpg"]

    user.page.evaluate("localStorage.clear()")
    user.page.reload()
    user.load("exclude: [a.jpg]\nkeep: [a.jpg]", "contradict each other")
    user.load("exclude:\n  - a.jpg\n  - *.png", "line 3 is not YAML")
    user.load("remove: [a.jpg]", "line 1 should begin with one of exclude:")
    assert sorted(user.saved()["exclude"]) == SURE
    user.load(text, "Loaded 4 fixes")
    assert user.save().read_text() == text


@pytest.fixture
def forty_leaks(make_source):
    images = {f"{'ab'[n % 2]}/{n}.jpg": encoded(textured(n)) for n in range(40)}
    files = {
        f"{split}/{name}": data for name, data in images.items() for split in ("train", "test")
    }
    return make_source(files | {f"train/{c}/own.jpg": encoded(textured(ord(c))) for c in "ab"})


def test_bulk_actions_reach_every_page_and_spare_what_is_kept(forty_leaks, review):
    user = review(report(forty_leaks))
    user.load(user.save().read_text().split("\nexclude:")[0], "It leaves out 40")
    expect(user.status).to_contain_text("0 of 40 settled")
    user.press("Next", "#leaks")
    assert user.page.locator("#leaks .entry").count() == 10
    user.page.get_by_label("Find").fill("a/12.")
    user.press("Keep all that are open", "#leaks")
    user.page.get_by_label("Find").fill("")
    user.press("Exclude all training copies")
    saved = user.saved()
    assert sorted(saved["keep"]) == ["test/a/12.jpg", "train/a/12.jpg"]
    assert len(saved["exclude"]) == 39 and all(n.startswith("train/") for n in saved["exclude"])
    user.press("Undo")
    assert "exclude" not in user.saved()
    user.press("Back to the draft", "#leaks")
    assert len(user.saved()["exclude"]) == 40


def test_excluding_training_copies_replaces_the_drafted_moves(make_source, review):
    files = {
        f"{'ab'[n % 2]}/{n}-{turn}.jpg": encoded(textured(n).rotate(turn))
        for n in range(14)
        for turn in (0, 180)
    }
    source = make_source(files)
    found, before = report(source), labels(prepare(source))
    user = review(found)
    assert found["leaks"] and user.saved()["move"]
    user.press("Exclude all training copies")
    builder = prepare(source, fixes=user.save())
    after, leaked = labels(builder), [name for group in found["leaks"] for name in group]
    assert not report(builder)["leaks"]
    assert all(after.get(n) == (before[n] if before[n][0] == "test" else None) for n in leaked)


def test_all_suggestions_are_accepted_at_once(make_source, review):
    files = {f"train/{c}/{n}.jpg": encoded(textured(n + ord(c))) for c in "ax" for n in range(3)}
    files |= {f"train/a/{n}-turned.jpg": encoded(textured(n + 97).rotate(180)) for n in range(3)}
    user = review(report(make_source(files)))
    user.press("Exclude", user.card("train/a/0.jpg"))
    user.press("Accept all suggestions")
    assert user.saved() == {"exclude": [f"train/a/{n}.jpg" for n in ("1-turned", "2-turned", "0")]}


def test_a_warning_comes_before_the_last_copy_goes(messy, review):
    user = review(report(messy))
    user.press("Exclude", user.card("test/no/0.jpg"))
    expect(user.page.locator("#question")).to_contain_text("every copy of")
    user.page.keyboard.press("Enter")
    assert sorted(user.saved()["exclude"]) == SURE
    user.press("Exclude", user.card("test/no/0.jpg"))
    user.press("Exclude them all")
    expect(user.status).to_contain_text("Not saved yet")
    assert "test/no/0.jpg" in user.saved()["exclude"]


def test_a_file_that_leaves_no_image_is_not_saved(make_source, review):
    user = review(report(make_source(["a/1.jpg", "b/2.jpg"])))
    for name in ("a/1.jpg", "b/2.jpg"):
        user.press("Exclude", user.card(name))
    user.press("Save fixes.yaml")
    expect(user.status).to_contain_text("Not saved: every image is excluded")


def test_the_keyboard_is_enough(messy, review):
    user = review(report(messy))
    keys = user.page.keyboard

    def go_to(name):
        for _ in range(12):
            keys.press("ArrowRight")
            if name in user.page.evaluate("document.activeElement.ariaLabel"):
                return
        pytest.fail(f"{name} was not reached")

    go_to("onerror")
    keys.press("a")
    go_to("twice.jpg")
    keys.press("k")
    keys.press("Enter")
    keys.press("ArrowRight")
    expect(user.page.locator("#viewer")).to_contain_text("blank.jpg")
    keys.press("x")
    keys.press("Escape")
    expect(user.card("blank.jpg").locator(".picture")).to_be_focused()
    keys.press("k")
    keys.press("Control+z")
    saved = yaml.safe_load(user.save(lambda: keys.press("Control+s")).read_text())
    assert saved["exclude"] == ["train/no/leak.jpg"]
    assert saved["keep"] == ["train/cat/twice.jpg", "train/cat/blank.jpg"]
    assert saved["relabel"] == {ODD: "no"}
