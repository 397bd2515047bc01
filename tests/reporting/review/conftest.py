import shutil

import pytest
import yaml
from playwright.sync_api import expect, sync_playwright


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


class Reviewer:
    """Works in a page as a person would."""

    def __init__(self, page, folder):
        self.page, self.folder = page, folder
        self.status = page.get_by_role("status")

    def card(self, target, within="main"):
        name = self.page.locator(".name", has_text=target)
        return self.page.locator(f"{within} .card").filter(has=name).first

    def press(self, name, within=None):
        scope = self.page.locator(within) if isinstance(within, str) else within or self.page
        scope.get_by_role("button", name=name, exact=True).first.click()

    def is_on(self, name, target):
        button = self.card(target).get_by_role("button", name=name, exact=True)
        return button.get_attribute("aria-pressed") == "true"

    def choose(self, target, menu, option):
        found = self.card(target).get_by_label(menu, exact=True)
        found.focus()
        found.select_option(option)

    def save(self, act=None):
        with self.page.expect_download() as download:
            (act or self.page.locator("#save").click)()
        download.value.save_as(self.folder / "saved.yaml")
        return self.folder / "saved.yaml"

    def saved(self):
        return {key: part for key, part in yaml.safe_load(self.save().read_text()).items() if part}

    def load(self, content, says):
        data = content.encode() if isinstance(content, str) else content
        self.page.set_input_files("#file", {"name": "mine.yaml", "mimeType": "", "buffer": data})
        expect(self.status).to_contain_text(says)


@pytest.fixture
def review(browser, tmp_path):
    """Opens a report, or a written page. No page may raise an error or ask for anything."""
    context, trouble = browser.new_context(offline=True), []
    context.set_default_timeout(20_000)

    def opened(found):
        path = found.save_html(tmp_path / "report.html") if isinstance(found, dict) else found
        page = context.new_page()
        for event in ("pageerror", "dialog", "console"):
            page.on(event, lambda what: trouble.append(what))
        page.goto(path.as_uri())
        return Reviewer(page, tmp_path)

    yield opened
    context.close()
    assert not trouble
