"""The calls on a catalog's pages work as they are copied."""

import html
import re
import shutil

import pytest

from tests.catalog.serving import SHARD
from tests.helpers import labels, manifest, write
from tfds_catsdogs import DatasetError, prepare, publish

COUNT = "\nprint({name: len(list(split)) for name, split in splits.items()})"
COUNTED = "{'train': 16, 'test': 4}"


def calls_in(page):
    """With this package, and without it."""
    if page.startswith("#", page.index("\n") + 1):
        return re.findall(r"```python\n(.*?)\n```", page, re.S)
    return [html.unescape(call) for call in re.findall(r"<pre[^>]*>(.*?)</pre>", page, re.S)[:2]]


def counted(call):
    namespace = {}
    exec(call, namespace)
    return str({name: len(list(split)) for name, split in namespace["splits"].items()})


def test_the_calls_for_a_web_address(pets, catalog, server, stock_python, run, tmp_path):
    entry = publish(pets, "pets", catalog, public_url=server.url + "/")
    pages = [
        folder / f"index.{kind}" for folder in (entry, entry.parent) for kind in ("html", "md")
    ]
    [(ours, stock)] = {tuple(calls_in(page.read_text())) for page in pages}
    assert counted(ours) == COUNTED
    write(tmp_path / "datasets/pets/1.0.0", {SHARD: b"from an interrupted attempt"})
    assert run(stock_python, "-I", "-c", stock + COUNT, cwd=tmp_path).stdout.strip() == COUNTED


def test_the_stock_call_notices_damage(pets, catalog, server, tmp_path, monkeypatch):
    entry = publish(pets, "pets", catalog, public_url=server.url)
    (entry / SHARD).write_bytes(b"damaged")
    monkeypatch.chdir(tmp_path)
    with pytest.raises(AssertionError, match=f"{SHARD} is damaged"):
        counted(calls_in((entry / "index.md").read_text())[1])


def test_the_calls_for_a_store(pets, s3, stock_python, run, tmp_path):
    publish(pets, "pets", "s3://bucket/calls", file_format="array_record")
    ours, stock = calls_in(s3.cat_file("bucket/calls/pets/index.html").decode())
    assert counted(ours) == COUNTED
    assert run(stock_python, "-I", "-c", stock + COUNT, cwd=tmp_path).stdout.strip() == COUNTED


def test_the_public_address_is_remembered_changed_and_forgotten(pets, catalog):
    def address(name):
        call = calls_in((catalog / name / "index.html").read_text())[0]
        return re.search(r'"catalog", "(.*)"', call)[1]

    publish(pets, "pets", catalog, public_url='https://example.org/our "sets"/index.html')
    publish(pets, "other", catalog)
    assert address("other/1.0.0") == "https://example.org/our%20%22sets%22"
    assert publish(pets, "pets", catalog, public_url="https://example.com").name == "1.0.0"
    assert address("pets") == address("other") == "https://example.com"
    publish(pets, "pets", catalog, public_url="")
    assert address("pets") == "path/to/catalog"
    with pytest.raises(DatasetError, match="not a catalog's address"):
        publish(pets, "pets", catalog, public_url="example.org")


def test_a_users_own_catalog_json_is_kept(pets, catalog):
    write(catalog, {"catalog.json": '{"type": "Catalog"}'})
    with pytest.raises(DatasetError, match="not ours"):
        publish(pets, "pets", catalog, public_url="https://example.org")
    assert publish(pets, "pets", catalog).name == "1.0.0"
    assert (catalog / "catalog.json").read_text() == '{"type": "Catalog"}'


def test_a_catalog_with_an_address_is_no_part_of_the_source_around_it(pets, tmp_path):
    before = prepare(pets, tmp_path / "before")
    for name, place in {"inside": pets / "shared", "at_the_top": pets}.items():
        publish(before, name, place, public_url="https://example.org")
    after = prepare(pets, tmp_path / "after")
    assert (labels(after), manifest(after)["class_names"]) == (labels(before), ["cat", "dog"])


def test_a_page_links_every_file(pets, catalog):
    entry = publish(pets, "pets", catalog)
    for page in (entry / "index.html", entry.parent / "index.html"):
        linked = {
            page.parent / link for link in re.findall(r'<li><a href="(.*?)"', page.read_text())
        }
        assert linked == set(entry.iterdir()) - set(entry.glob("index.*"))


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_a_page_without_an_address_uses_its_own(pets, catalog, server, tmp_path, monkeypatch):
    from playwright.sync_api import sync_playwright

    publish(pets, "pets", catalog)
    moved = shutil.copytree(catalog, tmp_path / 'our "$& sets" é')
    pages = [f"{server.url}/pets/", f"{server.url}/pets/1.0.0/index.html?a=b#c"]
    pages.append((moved / "pets/1.0.0/index.html").as_uri())
    calls, trouble = [], []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 360, "height": 700})
        for event in ("pageerror", "console"):
            page.on(event, lambda what: trouble.append(what))
        for url in pages:
            page.goto(url)
            calls += page.locator("#load pre").all_inner_texts()
            assert "path/to" not in page.inner_text("body")
            assert page.evaluate("[...document.images].every(image => image.naturalWidth)")
            assert page.evaluate("document.documentElement.scrollWidth") <= 360
    monkeypatch.chdir(tmp_path)
    assert not trouble and list(map(counted, calls)) == [COUNTED] * 6
