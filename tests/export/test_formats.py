import numpy as np

from tests.helpers import labels, snapshot, write
from tfds_catsdogs import prepare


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
    assert sorted(snapshot(tmp_path / "out").values()) == sorted(snapshot(pets).values())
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
