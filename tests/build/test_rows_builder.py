"""A dataset of one's own, on `Builder`."""

import csv
import os

import numpy as np
import pytest
import tensorflow_datasets as tfds

import tfds_catsdogs as cd
from tests.helpers import DUMMY, PROGRAMS, examples, labels, picture, write

SCRIPT = '''
import tensorflow_datasets as tfds
import tfds_catsdogs as cd

class Birds(cd.Builder):
    """Garden birds."""
    VERSION = tfds.core.Version("2.0.0")
    def rows(self, root):
        return ({"file": path, "label": path.parent.name} for path in root.glob("*/*.jpg"))
'''


class Logged(cd.Builder):
    """Images with a log."""

    VERSION = tfds.core.Version("1.1.0")

    def rows(self, root):
        with open(root / "log.csv") as log:
            for name, label in csv.reader(log):
                yield {"file": name, "label": label}


class Generated(cd.Builder):
    VERSION = tfds.core.Version("0.1.0")

    def rows(self, root):
        return [{"image": picture(n), "target": n / 2} for n in range(5)]


class Sorted(cd.Builder):
    VERSION = tfds.core.Version("3.0.0")

    def rows(self, root):
        for path in root.rglob("*.jpg"):
            yield {"file": path, "label": path.parent.name}


class SortedTest(tfds.testing.DatasetBuilderTestCase):
    DATASET_CLASS = Sorted
    EXAMPLE_DIR = DUMMY / "folders"
    SPLITS = {"train": 12, "test": 4}


@pytest.fixture
def logged(make_source):
    log = "".join(f"in/{n}.jpg,{'ab'[n % 2]}\n" for n in range(10))
    return make_source({**{f"in/{n}.jpg": None for n in range(10)}, "log.csv": log})


def load(source):
    builder = tfds.builder("logged", source=source)
    builder.download_and_prepare()
    return builder


def test_it_rebuilds_when_its_rows_change_and_only_then(logged, data_dir):
    first = load(logged)
    assert (str(first.info.version), first.info.description) == ("1.1.0", "Images with a log.")
    assert load(logged).info.metadata == first.info.metadata
    (logged / "log.csv").write_text("in/0.jpg,c\nin/1.jpg,b\n")
    assert {name: label for name, (_, label) in labels(load(logged)).items()} == {
        "in/0.jpg": "c",
        "in/1.jpg": "b",
    }
    assert not os.listdir(data_dir / ".stated-rows")
    logged.rename(logged.with_name("gone"))
    assert len(labels(load(logged))) == 2


def test_versions_lie_side_by_side(logged, monkeypatch, command, capsys):
    old = load(logged)
    monkeypatch.setattr(Logged, "VERSION", tfds.core.Version("1.2.0"))
    assert load(logged).data_path == old.data_path.parent / "1.2.0"
    monkeypatch.setattr(Logged, "VERSION", old.version)
    assert load(logged).info.metadata == old.info.metadata
    assert command("verify") == 0
    assert capsys.readouterr().out.count("intact") == 2


def test_without_a_source():
    with pytest.raises(cd.DatasetError, match=r"logged found no data.*'source'"):
        tfds.load("logged")
    assert len(tfds.load("generated", split="all")) == 5
    np.testing.assert_array_equal(examples(Generated())["row3"]["image"], picture(3))


def test_a_subclass_of_ours_serves_no_sample(pets):
    class BumpedPets(tfds.builder_cls("catsdogs_local")):
        VERSION = tfds.core.Version("1.1.0")

    with pytest.raises(cd.DatasetError, match="needs a source"):
        tfds.load("bumped_pets")
    assert cd.to_numpy(BumpedPets(source=pets), "all")[1].shape == (20,)


def test_tfds_build_and_a_script(pets, tmp_path, run, python, data_dir):
    folder = write(tmp_path / "code", {"birds.py": SCRIPT, "README.md": "About something else"})
    run(PROGRAMS / "tfds", "build", folder / "birds.py", "--manual_dir", pets)
    stored = tfds.builder_from_directory(data_dir / "birds/default/2.0.0")
    assert (stored.info.description, len(labels(stored))) == ("Garden birds.", 20)
    done = python(SCRIPT + "print(len(cd.to_numpy(Birds(), 'test')[0]))")
    assert done.stdout.strip() == "4"


def test_it_serves_wherever_a_source_does(logged, tmp_path):
    builder = cd.prepare(Logged(source=logged), num_shards=2)
    assert builder.info.splits["train"].num_shards == 2
    entry = tfds.builder_from_directory(cd.publish(builder, "shared_log", tmp_path / "catalog"))
    assert labels(entry) == labels(builder)


def test_stock_configs_are_refused_by_name():
    with pytest.raises(cd.DatasetError, match="subclass for each variant"):

        class Variants(Logged):
            BUILDER_CONFIGS = [tfds.core.BuilderConfig(name="day")]
