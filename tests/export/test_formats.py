import numpy as np
import pytest
import tensorflow as tf

from tests.helpers import DUMMY, examples, labels, manifest, plain, snapshot, write
from tfds_catsdogs import prepare
from tfds_catsdogs.export import destination, file_names


def test_export_npz(command, pets, tmp_path):
    assert command("export", pets, "-o", tmp_path / "p.npz", "--image-size", 8) == 0
    arrays = np.load(tmp_path / "p.npz", allow_pickle=False)
    assert arrays["x_train"].shape == (16, 8, 8, 3)
    assert arrays["class_names"][arrays["y_test"]].tolist() == [
        name[:3] for name in arrays["filenames_test"]
    ]


def test_export_folders_round_trips(command, pets, tmp_path):
    write(pets, ["cat/deeper/0.jpg"])
    assert command("export", pets, tmp_path / "out") == 0
    written = snapshot(tmp_path / "out")
    del written["dataset-card.yaml"]
    assert sorted(written.values()) == sorted(snapshot(pets).values())
    assert sorted(labels(prepare(tmp_path / "out")).values()) == sorted(
        labels(prepare(pets)).values()
    )
    before = snapshot(tmp_path / "out")
    assert command("export", pets, tmp_path / "out") == 2
    assert snapshot(tmp_path / "out") == before


def test_exported_names_stay_inside(command, tmp_path):
    table = "file,label\n1.jpg,../../up\n2.jpg,/root\n3.jpg,..\n4.jpg,CON"
    source = write(tmp_path / "s", {"t.csv": table, **dict.fromkeys(f"{n}.jpg" for n in "1234")})
    assert command("export", source, tmp_path / "a/b/out") == 0
    assert (
        sorted(
            len(path.relative_to(tmp_path / "a/b/out").parts)
            for path in (tmp_path / "a").rglob("*.jpg")
        )
        == [3] * 4
    )


@pytest.mark.parametrize("classes", [["dog"], ["cat", "dog"]])
def test_records_keep_the_boxes(command, tmp_path, capsys, classes):
    builder = prepare(DUMMY / "roboflow" / "coco", class_names=classes)
    assert command("export", builder.data_dir, "--format", "tfrecord", "-o", tmp_path / "flat") == 0
    printed = {"tf": tf}
    exec(capsys.readouterr().out.partition("\n\n")[2], printed)
    again = prepare(tmp_path / "flat")
    assert manifest(again)["class_names"] == classes
    assert plain(examples(again)) == plain(examples(builder))
    ((_, parsed),) = tf.data.TFRecordDataset(str(tmp_path / "flat/test.tfrecord")).map(
        printed["parse"]
    )
    truth = examples(builder)["test/two_dogs_jpg.rf.05.jpg"]["objects"]
    assert [parsed[key].numpy().tolist() for key in ("boxes", "labels")] == plain(
        [truth["bbox"], truth["label"]]
    )


def test_what_a_format_cannot_hold_is_refused_or_said(command, tmp_path, capsys):
    source = [DUMMY / "roboflow" / "coco-polygons", "--class-names", "dog"]
    assert command("export", *source, "--format", "voc", "-o", tmp_path / "flat") == 2
    assert "--task detection" in capsys.readouterr().err
    assert command("export", *source, "-o", tmp_path / "folders") == 0
    assert "hold no boxes" in capsys.readouterr().err


def test_repeated_names_are_numbered_without_a_search(monkeypatch):
    folded = []
    monkeypatch.setattr(file_names.names, "fold", lambda name: folded.append(name) or name.lower())
    namer = file_names.Namer()
    given = [namer.unused(start, ".jpg") for start in ["a (2)", "A", *["a"] * 200]]
    assert given[:4] == ["a (2).jpg", "A.jpg", "a (3).jpg", "a (4).jpg"]
    assert (len(set(given)), len(folded) < 4 * len(given)) == (202, True)


@pytest.mark.parametrize("then", ["export", "clean"])
def test_what_a_killed_export_leaves_is_cleared(python, command, pets, tmp_path, then):
    code = """import os, sys
from tfds_catsdogs.cli.main import main
from tfds_catsdogs.export import file_names
file_names.Namer.unused = lambda *arguments: os._exit(0)
main(["export", *sys.argv[1:]])"""
    prepare(pets)
    python(code, pets, tmp_path / "out/tidy")
    assert list(tmp_path.glob("out/.exporting-*"))
    assert command(then, *([pets, tmp_path / "out/tidy"] if then == "export" else [])) == 0
    assert not [*tmp_path.glob("out/.*"), *tmp_path.rglob("*.note")]


def test_a_running_export_is_left_alone(tmp_path):
    with destination.staged(tmp_path / "first") as path:
        path.write_text("whole")
        with destination.staged(tmp_path / "second") as other:
            other.touch()
        destination.clear_killed_exports()
    assert (tmp_path / "first").read_text() == "whole"
