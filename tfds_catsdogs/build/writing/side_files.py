"""Writes what lies beside the shards: TFDS's info, the file and example lists, the manifest."""

import json

import tensorflow_datasets as tfds
from etils import epath

from tfds_catsdogs.base.files import file_digest, size_of
from tfds_catsdogs.base.messages import progress
from tfds_catsdogs.base.threads import thread_map
from tfds_catsdogs.build.plan import Plan
from tfds_catsdogs.model.changes import ID_LENGTH
from tfds_catsdogs.model.manifest import MANIFEST_KEY
from tfds_catsdogs.store import contents
from tfds_catsdogs.store.directory import EXAMPLES_FILE, INFO_FILE, LEDGER_FILE, PICTURES_FILE

# TFDS's own tools rewrite these two, so their sizes prove nothing.
_REWRITTEN = ("metadata.json", INFO_FILE)


def write_side_files(
    plan: Plan, info: tfds.core.DatasetInfo, folder: epath.Path, build_id: str
) -> None:
    (folder / LEDGER_FILE).write_text(json.dumps(plan.ledger.outcomes()))
    ids = {
        split: [item.facts.digest[:ID_LENGTH] for item in items]
        for split, items in plan.splits.items()
    }
    (folder / PICTURES_FILE).write_text(json.dumps(ids))
    (folder / EXAMPLES_FILE).write_text(contents.to_json(plan.contents))
    info.write_to_directory(folder)
    paths = [path for path in sorted(folder.iterdir()) if path.name not in _REWRITTEN]
    files = {path.name: size_of(path) for path in paths}
    digests = progress(thread_map(file_digest, paths, size_of), "Checksums", len(paths), "files")
    checksums = dict(zip(files, digests, strict=True))
    info.metadata[MANIFEST_KEY] = plan.manifest(build_id, files, checksums).to_json()
    info.metadata.save_metadata(folder)
