"""Writes the fixtures in this folder, and the package's bundled sample."""

import io
import pathlib
import zipfile

from dummy_data import scene
from dummy_data.animals import draw

HERE = pathlib.Path(__file__).parent
KINDS = ("cat", "dog")


def _jpeg(kind: str, seed: str, size: tuple[int, int]) -> bytes:
    buffer = io.BytesIO()
    draw(kind, seed, size).save(buffer, "JPEG", quality=80, optimize=True)
    return buffer.getvalue()


def write_class_folders(root: pathlib.Path) -> None:
    for split, count in (("train", 6), ("test", 2)):
        for kind in KINDS:
            (root / split / kind).mkdir(parents=True, exist_ok=True)
            for number in range(count):
                size = (48 + 4 * number, 72 - 4 * number)
                (root / split / kind / f"{number}.jpg").write_bytes(
                    _jpeg(kind, f"{split}{number}", size)
                )


def write_records(root: pathlib.Path) -> None:
    """Raw pixels with no stored size, as tutorials write them."""
    import tensorflow as tf

    root.mkdir(exist_ok=True)
    for split, count in (("train", 6), ("test", 2)):
        with tf.io.TFRecordWriter(str(root / f"{split}.tfrecords")) as writer:
            for label, kind in enumerate(KINDS):
                for number in range(count):
                    example = tf.train.Example()
                    pixels = draw(kind, f"{split}{number}", (28, 28)).tobytes()
                    example.features.feature["img_raw"].bytes_list.value.append(pixels)
                    example.features.feature["label"].int64_list.value.append(label)
                    writer.write(example.SerializeToString(deterministic=True))


def write_sample(path: pathlib.Path) -> None:
    with zipfile.ZipFile(path, "w") as archive:
        for kind in KINDS:
            for number in range(100):
                member = zipfile.ZipInfo(f"{kind}/{number:03}.jpg")  # Dated 1980, so reproducible.
                archive.writestr(member, _jpeg(kind, f"sample{number}", (96, 96)))


if __name__ == "__main__":
    write_class_folders(HERE / "folders")
    write_records(HERE / "records")
    for name in scene.WRITERS:
        scene.write(name, HERE / "roboflow" / name)
    write_sample(HERE.parent / "tfds_catsdogs" / "sample.zip")
