"""The page with large groups, within its size, on a phone, in the dark and in a notebook."""

import itertools
import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from playwright.sync_api import expect

from tests.helpers import encoded, textured
from tfds_catsdogs import report
from tfds_catsdogs.reporting.review import page, pixels

pytestmark = pytest.mark.slow


def test_the_odd_one_of_a_large_group_comes_first_and_all_have_controls(make_source, review):
    files = {f"train/a/{n}.jpg": encoded(textured(1)) for n in range(30)}
    user = review(report(make_source(files | {"train/z/odd.jpg": encoded(textured(1))})))
    cards = user.page.locator("#label_conflicts .card")
    assert cards.first.get_attribute("data-target") == "train/z/odd.jpg"
    user.press("Show all 31")
    assert cards.locator("button.exclude").count() == 31


@pytest.mark.parametrize("budget", [5_000, 40_000])
def test_images_keep_to_their_budget_and_keep_their_controls(messy, review, tmp_path, budget):
    found = report(messy)
    text = page.report_page(found._stored, found, image_bytes=budget)
    assert budget / 10 < sum(map(len, re.findall(r"data:image/webp[^\"]*", text))) <= budget
    (tmp_path / "small.html").write_text(text, "utf-8")
    cards = review(tmp_path / "small.html").page.locator(".card")
    assert cards.count() == cards.locator("button.exclude").count() > 12


@given(st.lists(st.integers(0, 3000), max_size=5), st.integers(0, 3_000_000))
def test_allowances_never_pass_the_budget_and_favour_small_groups(counts, budget):
    groups = [([f"{g} {n}" for n in range(count)], 640) for g, count in enumerate(sorted(counts))]
    allowed = pixels.allowances(groups, budget)
    assert sum(allowed.values()) <= budget
    firsts = [allowed.get(names[0], 0) for names, _ in groups if names]
    assert all(2 * one >= other for one, other in itertools.pairwise(firsts) if one)


def test_on_a_phone_and_in_the_dark(make_source, review):
    names = [f"{s}/{c}/1.jpg" for s in ("train", "val", "test") for c in ("rhododendron", "fir")]
    shown = review(report(make_source(names))).page
    shown.set_viewport_size({"width": 360, "height": 700})
    assert shown.evaluate("document.documentElement.scrollWidth") == 360
    rows = [shown.locator(".chart tr", has_text=n).bounding_box() for n in ("rhododendron", "fir")]
    assert rows[0]["height"] == pytest.approx(rows[1]["height"], abs=1)
    expect(shown.locator("#save")).to_be_in_viewport()
    expect(shown.locator("body")).to_have_css("background-color", "rgb(255, 255, 255)")
    shown.emulate_media(color_scheme="dark")
    expect(shown.locator("body")).to_have_css("background-color", "rgb(20, 24, 30)")


def test_in_a_notebook_the_contents_scroll_the_frame(messy, review, tmp_path):
    (tmp_path / "notebook.html").write_text(
        "<meta charset=utf-8><h1>Notebook</h1>" + report(messy)._repr_html_(), "utf-8"
    )
    user = review(tmp_path / "notebook.html")
    frame = user.page.frame_locator("iframe")
    frame.get_by_role("button", name="Blank images: 1").click()
    expect(frame.locator("#blank h2")).to_be_in_viewport()
    assert json.dumps("train/no/leak.jpg") in user.save(frame.locator("#save").click).read_text()
