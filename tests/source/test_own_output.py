"""What we write inside a source never becomes part of it."""

import pytest

from tests.helpers import labels, manifest
from tfds_catsdogs import prepare

OUTPUTS = {
    "data directory": ["build", "--data-dir", "{}/build/tfds"],
    "catalog": ["publish", "--name", "pets", "--catalog", "{}/shared/catalog"],
    "catalog at the top": ["publish", "--name", "my_pets", "--catalog", "{}"],
    "folders": ["export", "-o", "{}/out/tidy"],
    "folders within a class": ["export", "-o", "{}/cat/tidy"],
    "records": ["export", "--format", "tfrecord", "-o", "{}/flat"],
    "grid": ["inspect", "-o", "{}/plots/grid.png"],
}


@pytest.mark.parametrize("kind", OUTPUTS)
def test_the_dataset_stays_the_same(pets, command, tmp_path, kind):
    before = prepare(pets, tmp_path / "before")
    name, *flags = (word.format(pets) for word in OUTPUTS[kind])
    assert command(name, pets, *flags) == 0
    after = prepare(pets, tmp_path / "after")
    assert (labels(after), manifest(after)["class_names"]) == (labels(before), ["cat", "dog"])


def test_a_nested_data_directory_causes_no_rebuild(pets):
    (pets / "build").mkdir()
    first, second = (manifest(prepare(pets, pets / "build/tfds")) for _ in range(2))
    assert (first["class_names"], first["build_id"]) == (["cat", "dog"], second["build_id"])


def test_a_folder_that_wraps_an_export_is_read(pets, command, make_source):
    wrapper = make_source({"README.md": "Tidied."})
    assert command("export", pets, "-o", wrapper / "tidy") == 0
    assert len(labels(prepare(wrapper))) == 20
