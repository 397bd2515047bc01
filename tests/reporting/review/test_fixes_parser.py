"""The page reads a fixes file as the build does, or refuses it."""

import json
import re

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.helpers import ROOT
from tfds_catsdogs import DatasetError
from tfds_catsdogs.base.limits import Limits
from tfds_catsdogs.model.fixes import WITHOUT_VALUE
from tfds_catsdogs.reporting.review import page
from tfds_catsdogs.source.fixes_file import read_fixes

pytestmark = pytest.mark.slow
NAMES = st.text("ab7 /.*#:-,[]{}'\"\\é😀~?&", min_size=1, max_size=12).filter(str.strip)
NAMES |= st.sampled_from(["null", "no", "007", "__proto__", "a.jpg#object1"])
FIXES = st.fixed_dictionaries(
    {"exclude": st.lists(NAMES, max_size=3)},
    optional={
        "relabel": st.dictionaries(NAMES, NAMES | st.lists(NAMES, max_size=2), max_size=3),
        "rename": st.dictionaries(NAMES, NAMES | st.none(), max_size=3),
    },
)
WRITERS = [
    json.dumps,
    lambda fixes: json.dumps(fixes, indent=2, ensure_ascii=False),
    yaml.safe_dump,
    lambda fixes: yaml.safe_dump(fixes, allow_unicode=True, explicit_start=True, indent=4),
    lambda fixes: yaml.safe_dump(fixes, default_flow_style=True, width=1000),
    lambda fixes: yaml.safe_dump(fixes, default_flow_style=None, width=1000),
]
PIECES = [
    *("exclude:", "keep:", "relabel:", "rename:", "\n", "\n", "\n  ", "\n  - ", "\n- ", " ", " "),
    *(
        "a",
        "b c",
        "x.jpg#object1",
        " # note",
        ": ",
        ":",
        "[",
        "]",
        "{",
        "}",
        ", ",
        "null",
        "'q'",
        "-",
    ),
]


@pytest.fixture(scope="module")
def both(browser, tmp_path_factory):
    """What the page reads, then what the build reads. None stands for a refusal."""
    path, shown = tmp_path_factory.mktemp("fixes") / "fixes.yaml", browser.new_page()
    folder = ROOT / "tfds_catsdogs/templates/review"
    source = (folder / "choices.js").read_text().partition("export function")[0]
    source += (folder / "fixes_parser.js").read_text()
    shown.add_script_tag(content=re.sub(page.MODULE_SYNTAX, "", source))

    def read(text):
        path.write_text(text, "utf-8")
        try:
            built = {(f.action, f.target): f.value for f in read_fixes(path, Limits())}
        except DatasetError as error:
            built = ... if re.search("already gives|also listed", str(error)) else None
        found = shown.evaluate(
            "text => { try { return parseFixes(text) } "
            "catch (error) { if (error.name != 'SyntaxError') throw error } }",
            text,
        )
        fixes = None if found is None else {(f["action"], f["target"]): f["value"] for f in found}
        return fixes, fixes if built is ... else built

    return read


@settings(max_examples=150)
@given(FIXES, st.sampled_from(WRITERS))
def test_files_that_programs_write(both, fixes, writer):
    expected = {
        (action, target): None if action in WITHOUT_VALUE else part[target]
        for action, part in fixes.items()
        for target in part
    }
    assert both(writer(fixes)) == (expected, expected)


@settings(max_examples=400)
@given(st.sampled_from(PIECES[:4]), st.lists(st.sampled_from(PIECES), max_size=9))
def test_whatever_the_page_accepts_the_build_reads_alike(both, start, pieces):
    in_page, in_build = both(start + "".join(pieces))
    assert in_page in (None, in_build)


def test_a_file_as_people_type_it(both):
    text = (
        "# mine\nexclude:\n    - my cat.jpg   # blurred\n\n    - 'it''s.jpg'\nmove:\nkeep: a.jpg\n"
        "relabel:\n  - b.jpg: 007\n  - c.jpg:\n    - x\n    - y\nexclude: [d.jpg,\n  e.jpg,]\n"
    )
    in_page, in_build = both(text)
    assert in_page == in_build and len(in_page) == 7
