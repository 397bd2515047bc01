import json
import os
import sys

import numpy as np
import pytest
from PIL import Image

from tests.helpers import DUMMY, PROGRAMS, examples, snapshot, write
from tfds_catsdogs import prepare


def test_help_imports_neither_tfds_nor_tensorflow(run):
    done = run(
        PROGRAMS / "tfds-catsdogs", "--help", env={**os.environ, "PYTHONPROFILEIMPORTTIME": "1"}
    )
    assert "publish" in done.stdout
    assert "argparse" in done.stderr
    assert "tensorflow" not in done.stderr


def test_build_is_free_of_tensorflows_chatter(run, pets):
    environment = {key: value for key, value in os.environ.items() if not key.startswith("TF_")}
    done = run(
        PROGRAMS / "tfds-catsdogs", "export", pets, pets.with_suffix(".npz"), env=environment
    )
    said = [line for line in done.stderr.splitlines() if not line.endswith(" s)")]  # The heartbeat.
    assert said == ["0 skipped, 0 repaired, 0 ignored"]


def test_flags_give_the_same_build_as_options(command, pets, data_dir, capsys):
    builder = prepare(
        pets,
        image_size=(8, 12),
        class_names=["dog", "cat"],
        splits={"train": 0.5, "test": 0.5},
        seed=3,
    )
    assert (
        command(
            "build",
            pets,
            "--image-size",
            "8x12",
            "--class-names",
            "dog,cat",
            "--splits",
            "test=.5,train=.5",
            "--seed",
            3,
        )
        == 0
    )
    assert builder.builder_config.name in capsys.readouterr().out


@pytest.mark.parametrize(
    "arguments",
    [
        ["build", "no-such-folder"],
        ["build", "--image-size", "big"],
        ["build", "--splits", "half"],
        ["export"],
        ["clean", "nothing"],
        ["verify", "."],
        ["inspect", "no.tfrecord"],
    ],
    ids=" ".join,
)
def test_a_mistake_gives_one_message(command, arguments, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert command(*arguments) == 2
    (message,) = capsys.readouterr().err.splitlines()
    assert message.startswith("error: ")


def test_inspect_draws_a_grid_and_overwrites_only_its_own(command, pets, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert command("inspect", pets) == command("inspect", pets) == 0
    assert np.asarray(Image.open("pets-grid.png")).std() > 20
    before = snapshot(pets)
    assert command("inspect", pets, "-o", pets / "cat/0.jpg") == 2
    monkeypatch.chdir(pets)
    assert command("inspect", ".") == 0
    assert snapshot(pets) == before


def test_list_and_clean_touch_only_what_we_wrote(command, pets, data_dir, capsys):
    builder, kept = prepare(pets), prepare(DUMMY / "folders")
    theirs = {
        "mnist/3.0.1/dataset_info.json": "{}",
        "catsdogs_local/notes/mine.txt": "x",
        f"{builder.info.full_name}/mine.txt": "x",
    }
    write(data_dir, theirs)
    assert command("clean") == command("list") == 0
    assert f"source: {pets}" in capsys.readouterr().out
    assert command("clean", pets) == command("list") == 0
    assert f"source: {pets}" not in capsys.readouterr().out
    assert len(examples(kept)) == 16
    assert command("clean", "--all") == 0
    assert {name for name in snapshot(data_dir) if ".config" not in name} == set(theirs)


def test_a_script_named_like_the_command_gets_the_builders(run, tmp_path):
    script = tmp_path / "tfds-catsdogs-demo.py"
    script.write_text(
        "import tfds_catsdogs, tensorflow_datasets as tfds\n"
        "print(tfds.builder_cls('catsdogs_local').name)"
    )
    assert run(sys.executable, script).stdout == "catsdogs_local\n"


@pytest.mark.parametrize(("name", "word"), [("export", "npz, folders"), ("report", "odd_sizes")])
def test_help_lists_what_is_registered(run, name, word):
    assert word in " ".join(run(PROGRAMS / "tfds-catsdogs", name, "--help").stdout.split())


def test_a_report_replaces_only_a_report(command, pets, tmp_path):
    path = tmp_path / "results.json"
    assert command("report", pets, "--json", path) == command("report", pets, "--json", path) == 0
    annotated = json.dumps({**json.loads(path.read_text()), "my_notes": "checked"}, indent=2)
    for theirs in (json.dumps({"name": "run 7", "accuracy": 0.9}, indent=2), annotated, "[1"):
        path.write_text(theirs)
        assert (command("report", pets, "--json", path), path.read_text()) == (2, theirs)
