"""The main jobs need only what a plain install brings, without the test extra."""

import importlib.metadata
import json
import tomllib

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.helpers import DUMMY, ROOT

MAIN_JOBS = """
import json, sys
from importlib.machinery import PathFinder
absent, find = set(json.loads(sys.argv[1])), PathFinder.find_spec
PathFinder.find_spec = lambda name, *rest: None if name in absent else find(name, *rest)
source = sys.argv[2]

import keras, tensorflow_datasets as tfds, tfds_catsdogs, tfds_roboflow
from tensorflow_datasets.scripts.cli import main as tfds_command
from tfds_catsdogs.cli.main import main

tfds.testing.DatasetBuilderTestCase
train, info = tfds.load(
    "catsdogs_local", builder_kwargs={"source": source}, split="train", with_info=True
)
tfds.show_examples(train, info)
tfds.as_dataframe(train, info)
model = keras.Sequential([keras.layers.Flatten(), keras.layers.Dense(1)])
model.compile("sgd", "mse")
model.fit(tfds_catsdogs.keras_dataset(source, image_size=(8, 8)), verbose=0)
for file_format in ("array_record", "parquet"):
    tfds_catsdogs.prepare(source, file_format=file_format).as_data_source("train")[0]
assert main(["report", source, "--html", "report.html"]) == 0
assert main(["publish", source, "--name", "pets", "--catalog", "catalog"]) == 0
sys.argv[1:] = ["build", "catsdogs_local", "--manual_dir", source]
tfds_command.launch_cli()
"""


def plainly_installed():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    pending, seen = list(map(Requirement, project["dependencies"])), {(project["name"], "")}
    while pending:
        requirement = pending.pop()
        name = canonicalize_name(requirement.name)
        for extra in ("", *requirement.extras):
            if (name, extra) not in seen:
                seen.add((name, extra))
                needs = map(Requirement, importlib.metadata.requires(name) or ())
                pending += [n for n in needs if not n.marker or n.marker.evaluate({"extra": extra})]
    return {name for name, _ in seen}


def test_the_declared_dependencies_suffice(python, tmp_path, data_dir):
    plain = plainly_installed()
    absent = [
        module
        for module, distributions in importlib.metadata.packages_distributions().items()
        if plain.isdisjoint(map(canonicalize_name, distributions))
    ]
    assert "hypothesis" in absent
    python(MAIN_JOBS, json.dumps(absent), DUMMY / "folders", cwd=tmp_path)
    assert (data_dir / "catsdogs_local/default/1.0.0/dataset_info.json").exists()
