"""The command gives its advice as flags."""

import shutil

import pytest

from tfds_catsdogs import DatasetError, LeakWarning, prepare
from tfds_catsdogs.cli.arguments import parser
from tfds_catsdogs.cli.spelling import Flags


def spelled(text, *arguments):
    return Flags(parser().parse_args(arguments or ["build"]))(text)


@pytest.mark.parametrize(
    ("advice", "expected"),
    [
        ("Use duplicates='group' and resplit=True.", "Use --duplicates group and --resplit."),
        ("It needs based_on=, or fixes=.", "It needs --based-on, or --fixes."),
        (r"Pass group_by=r'(.+)_\d+'.", r"Pass --group-by '(.+)_\d+'."),
        (r"group_by='(.+)_\\d' matches none", r"--group-by '(.+)_\d' matches none"),
        ("group_by='-a'", "--group-by=-a"),
        ("  labels='csv', label_column='a b'  gives", "  --labels csv --label-column 'a b'  gives"),
        ("shape=(8, 8, 3), channels_first=False", "--shape 8 8 3 --no-channels-first"),
        ("Pass shape=(height, width).", "Pass --shape HEIGHT WIDTH."),
        ("value_range=(-1, 1)", "--value-range -1 1"),
        ("class_names=['a b', 'c']", "--class-names 'a b' c"),
        ("(raise limits={'max_pixels': ...})", "(raise --limits max_pixels=NUMBER)"),
        ("the source's splits, with split_seed=0.", "the source's splits, with --split-seed 0."),
    ],
)
def test_keywords_become_flags(advice, expected):
    assert spelled(advice) == expected


@pytest.mark.parametrize(
    "text",
    [
        "Pass shuffle=False, ignore_class=255 or model='x'.",
        "Rename them with fixes={'rename': {'0': ...}} or fixes={'exclude': []}.",
        "labels=None, or resplit=False",
        "task=a/seed=1/x.jpg, a/task='b'/c.jpg, resplit=True.jpg and my-task='b' are bad.",
        "Choose from seed=1, folds=2, shape=round, format=jpg.",
        "It has no class \"my task='b' here\", or 'a fixes= b'.",
        "  tfds.load('pets', builder_kwargs={'source': 'a)'}, data_dir='/data')",
        "  prepare(f('a'), task='detection', labels=rows)",
        "Run `x --limits task='a' b`.",
    ],
)
def test_names_code_and_other_keywords_stay(text):
    assert spelled(text) == text


def test_it_depends_on_the_command():
    assert spelled("model='x'", "report") == "--model x"
    assert spelled("folds=1 is bad", "build", "--folds", "1") == "--folds 1 is bad"
    assert spelled("format='coco'", "export") == "format='coco'"
    assert spelled("resplit=True", "list") == "resplit=True"


def test_warnings_and_notes_give_flags_and_python_keeps_its_keywords(
    tmp_path, pets, command, capsys
):
    source = tmp_path / "task=x"
    for split in ("train", "test"):
        shutil.copytree(pets / "cat", source / split / "seed=1")
        shutil.copytree(pets / "dog", source / split / "seed=2")
    assert command("build", source) == 0
    out, err = capsys.readouterr()
    for text in (out, err):
        assert "--duplicates drop_leaks" in text
        assert "train/seed=1/0.jpg" in text
    assert f"builder_kwargs={{'source': {str(source)!r}}}, data_dir=" in out
    with pytest.warns(LeakWarning, match="duplicates='drop_leaks'"):
        prepare(source)


def test_errors_give_flags(pets, command, capsys):
    assert command("build", pets, "--storage", "raw") == 2
    assert "such as --image-size 128 128." in capsys.readouterr().err
    with pytest.raises(DatasetError, match=r"image_size=\(128, 128\)"):
        prepare(pets, storage="raw")
