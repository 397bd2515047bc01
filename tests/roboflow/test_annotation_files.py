"""Annotation files as Windows, Excel and people save them, and as chance mangles them."""

import re
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.helpers import DUMMY, planned, write
from tfds_catsdogs import DatasetError

pytestmark = pytest.mark.slow

FORMATS = sorted(path.name for path in (DUMMY / "roboflow").iterdir() if path.name != "folder")
TEXT = (".json", ".jsonl", ".xml", ".csv", ".txt", ".yaml", ".labels", ".pbtxt")


def text_files(source):
    return sorted(
        p for p in source.rglob("*") if p.suffix in TEXT and not p.name.startswith("README")
    )


def quote_cells(text):
    return "\n".join(
        ",".join(f'"{cell.strip()}"' for cell in line.split(",")) for line in text.split("\n")
    )


# The suffixes that each applies to, and the change.
VARIANTS = {
    "byte-order mark": (TEXT, lambda text: text.encode("utf-8-sig")),
    "utf-16": (TEXT, lambda text: text.encode("utf-16")),
    "utf-16 without a mark": (TEXT, lambda text: text.encode("utf-16-be")),
    "crlf": (TEXT, lambda text: (text + "\n").replace("\n", "\r\n")),
    "blank lines": (TEXT, lambda text: "\n" + text.replace("\n", " \n\n") + "\n\n"),
    "other letter case": (
        TEXT,
        lambda text: re.sub(r"\w+_jpg\.rf\.\d+\.jpg", lambda m: m[0].upper(), text),
    ),
    "semicolons": ((".csv",), lambda text: text.replace(",", ";")),
    "tabs": ((".csv",), lambda text: text.replace(",", "\t")),
    "title rows": ((".csv",), lambda text: "Exported from Excel,,\n,,\n" + text),
    "quoted cells": ((".csv",), quote_cells),
    "upper-case header": (
        (".csv",),
        lambda text: re.sub("filename|xmin|class|Pixel Value", lambda m: m[0].upper(), text),
    ),
    "backslashes": (
        (".csv", ".txt", ".xml"),
        lambda text: re.sub(r"both_jpg", r"C:\\Users\\me\\both_jpg", text),
    ),
    "quoted numbers": (
        (".json",),
        lambda text: re.sub(r"(?<=[ \[])(\d+(\.\d+)?)(?=[,\]}])", r'"\1"', text),
    ),
    "decimal commas": ((".txt",), lambda text: re.sub(r"\b0\.(\d)", r"0,\1", text)),
}


@pytest.mark.parametrize("name", FORMATS)
def test_variants_give_the_clean_result(export, tmp_path, name):
    clean = planned(DUMMY / "roboflow" / name)
    for variant, (suffixes, change) in VARIANTS.items():
        source = export(name, tmp_path / variant)
        for path in text_files(source):
            if path.suffix in suffixes:
                write(path.parent, {path.name: change(path.read_text())})
        assert planned(source) == clean, variant


def test_yaml_names_stay_text(export, tmp_path):
    source = export("yolo", tmp_path)
    (source / "data.yaml").write_text('path: "C:\\Users\\me"\nnames:\n\t1: 007\n\t0: no\n')
    assert planned(source)[0] == ["no", "007"]


PIECES = [
    "",
    "-1",
    "0",
    "1e999",
    "NaN",
    "null",
    "true",
    "[]",
    "{}",
    '""',
    '"',
    ",",
    "\n",
    "\0",
    "<",
    "9" * 30,
    "é",
    "../x",
    "&a",
    "*a",
    "0.5",
    "[[1]]",
    "\\ud800",
]


def mangled(text, edits):
    tokens = re.findall(r'"[^"]*"|[\w.]+|\s+|.', text) or [""]
    for place, piece in edits:
        tokens[place % len(tokens)] = piece
    return "".join(tokens)


edits = st.lists(st.tuples(st.integers(0, 997), st.sampled_from(PIECES)), min_size=1, max_size=3)


@pytest.mark.parametrize("name", FORMATS)
@given(which=st.integers(0, 20), edits=edits)
def test_any_annotation_gives_a_result_or_our_error(export, tmp_path, name, which, edits):
    shutil.rmtree(tmp_path / name, ignore_errors=True)
    paths = text_files(export(name, tmp_path))
    path = paths[which % len(paths)]
    path.write_text(mangled(path.read_text(), edits))
    try:
        class_names, made, _ = planned(tmp_path / name)
    except DatasetError as error:
        assert str(error)
    else:
        assert class_names and made


@given(edits=edits)
def test_any_label_table_gives_a_result_or_our_error(tmp_path, edits):
    table = mangled("id,file,label\n1,a.jpg,cat\n2,b.jpg,dog\n3,c,dog", edits)
    source = write(tmp_path / "s", {"a.jpg": None, "b.jpg": None, "c.jpg": None, "t.csv": table})
    try:
        class_names, made, _ = planned(source, "catsdogs_local")
    except DatasetError as error:
        assert "t.csv" in str(error)
    else:
        assert class_names and made
