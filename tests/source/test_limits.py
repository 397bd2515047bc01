"""Hostile and oversized input is refused quickly, and reaches nothing outside the source."""

import gzip
import io
import json
import shutil
import tarfile
import zipfile

import pytest
from PIL import Image

from tests.helpers import edit, encoded, examples, listed, manifest, picture, png, write
from tfds_catsdogs import DatasetError, prepare

UNDER_4_GB = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (4 << 30, 4 << 30))
import tfds_catsdogs
for source in sys.argv[1:]:
    try:
        builder = tfds_catsdogs.prepare(source, on_error="raise", file_format="array_record")
        print(builder.info.metadata["tfds_catsdogs"]["common_size"])
    except tfds_catsdogs.DatasetError as error:
        print(str(error).splitlines()[0])
"""


def test_limits_under_a_4_gb_memory_cap(python, export, tmp_path):
    phone = write(
        tmp_path / "phone", {"a/1.jpg": encoded(Image.new("RGB", (16320, 12240), "teal"))}
    )
    pixels = write(tmp_path / "pixels", {"a/1.png": png(100_000, 100_000, 8, 2, b"\0")})
    with zipfile.ZipFile(tmp_path / "bomb.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a/1.jpg", bytes(300 << 20))
    entry = tarfile.TarInfo("a/1.jpg")
    entry.size = 7 << 30
    (tmp_path / "bomb.tgz").write_bytes(gzip.compress(entry.tobuf() + bytes(1 << 20)))
    (tmp_path / "bomb.tfrecord").write_bytes(gzip.compress(bytes(16 << 20)) * 400)
    large, nested = export("coco", tmp_path / "large"), export("coco", tmp_path / "nested")
    with (large / "train/_annotations.coco.json").open("ab") as file:
        file.truncate(6 << 30)
    (nested / "train/_annotations.coco.json").write_text("[" * 1_000_000)
    deep_yaml, deep_xml = export("yolo", tmp_path), export("voc", tmp_path)
    (deep_yaml / "data.yaml").write_text("names: " + "[" * 100_000)
    (deep_xml / "train/both_jpg.rf.01.xml").write_text("<annotation>" * 100_000)
    expected = {
        phone: "[6120, 8160]",
        pixels: "max_pixels",
        tmp_path / "bomb.zip": "max_expansion",
        tmp_path / "bomb.tgz": "max_expansion",
        tmp_path / "bomb.tfrecord": "max_expansion",
        large: "max_annotation_bytes",
        nested: "max_nesting",
        deep_yaml: "max_nesting",
        deep_xml: "max_nesting",
    }
    answers = python(UNDER_4_GB, *expected).stdout.splitlines()
    for answer, word in zip(answers, expected.values(), strict=True):
        assert word in answer


def test_limits_are_adjustable(pets):
    write(pets, {"cat/big.jpg": encoded(picture(0, (50, 50)))})
    assert list(listed(prepare(pets, limits={"max_pixels": 1000}), "skipped")) == ["cat/big.jpg"]


def test_archive_members_stay_inside(tmp_path):
    outside = write(tmp_path / "outside", ["secret.jpg"]) / "secret.jpg"
    with tarfile.open(tmp_path / "a.tgz", "w:gz") as archive:
        for name in (
            "cat/1.jpg",
            "../escape.jpg",
            str(tmp_path / "absolute.jpg"),
            "cat/link.jpg",
            "cat/hard.jpg",
        ):
            entry, data = tarfile.TarInfo(name), encoded(picture(name))
            entry.size = len(data)
            if name.endswith(("link.jpg", "hard.jpg")):
                entry.type = tarfile.SYMTYPE if "link" in name else tarfile.LNKTYPE
                entry.linkname, entry.size = str(outside), 0
            archive.addfile(entry, io.BytesIO(data))
    builder = prepare(tmp_path / "a.tgz")
    assert list(examples(builder)) == ["cat/1.jpg"]
    assert len(listed(builder, "skipped")) == len(listed(builder, "ignored")) == 2
    assert list(tmp_path.rglob("*.jpg")) == [outside]


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar"])
def test_a_cut_archive_is_an_error(pets, tmp_path, kind):
    archive = tmp_path / shutil.make_archive(tmp_path / "archive", kind, pets)
    archive.write_bytes(archive.read_bytes()[: archive.stat().st_size // 1024 * 512])
    with pytest.raises(DatasetError, match="download it again"):
        prepare(archive)


def test_annotation_paths_stay_inside(export, tmp_path):
    write(tmp_path, ["secret.jpg"])
    source = export("coco", tmp_path)
    edit(source / "train/_annotations.coco.json", "both_jpg.rf.01.jpg", "../../secret.jpg")
    edit(
        source / "train/_annotations.coco.json",
        '"nobody_jpg.rf.03.jpg"',
        json.dumps(str(tmp_path / "secret.jpg")),
    )
    builder = prepare(source)
    assert builder.info.splits["train"].num_examples == 1
    assert "missing" in listed(builder, "skipped")["train/_annotations.coco.json"]


def test_xml_entities_are_not_evaluated(export, tmp_path):
    (tmp_path / "secret").write_text("leaked")
    path = export("voc", tmp_path) / "train/both_jpg.rf.01.xml"
    entity = f'<!DOCTYPE a [<!ENTITY x SYSTEM "file://{tmp_path}/secret">]>'
    path.write_text(entity + path.read_text().replace(">cat<", ">&x;<"))
    builder = prepare(tmp_path / "voc")
    assert manifest(builder)["class_names"] == ["cat", "dog"]
    assert "entities" in listed(builder, "skipped")["train/both_jpg.rf.01.xml"]


def test_yaml_tags_are_not_evaluated(export, tmp_path):
    source = export("yolo", tmp_path)
    (source / "data.yaml").write_text(f"names: !!python/object/apply:os.mkdir ['{tmp_path}/ran']")
    with pytest.raises(DatasetError, match="never evaluated"):
        prepare(source)
    assert not (tmp_path / "ran").exists()
