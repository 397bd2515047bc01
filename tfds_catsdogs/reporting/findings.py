"""`report`: the findings, as plain data."""

import json
from typing import Unpack, cast

from etils import epath

from tfds_catsdogs.base.manual import spelled_out
from tfds_catsdogs.duplicates import judge
from tfds_catsdogs.model.options import OpenOptions
from tfds_catsdogs.preparing import Dataset, open_dataset
from tfds_catsdogs.reporting import statistics
from tfds_catsdogs.reporting.checks import CHECKS, copies
from tfds_catsdogs.reporting.data import Report
from tfds_catsdogs.reporting.evidence import Evidence
from tfds_catsdogs.reporting.models.embedders import Embedder, Model, embedder_of
from tfds_catsdogs.reporting.models.presets import from_the_extra
from tfds_catsdogs.reporting.result import Findings
from tfds_catsdogs.reporting.reviewed import reviewed
from tfds_catsdogs.store import integrity
from tfds_catsdogs.store.dataset import StoredDataset
from tfds_catsdogs.store.fingerprinting import memo_of

# Raised when a check would find something else in the same images.
_REVISION = 3


@spelled_out
def report(
    builder: Dataset = None, *, model: Model | None = None, **options: Unpack[OpenOptions]
) -> Findings:
    """Checks a dataset for leaks, duplicates, wrong labels and other problems.

    A leak is a held-out (validation or test) image that has a duplicate or a related image in
    train, which makes scores too high. Related images show the same subject or scene, such as two
    frames of one video.

    Args:
      builder: The dataset: a builder from `prepare`, a source that `prepare` accepts (such as a
        folder), or the name of a built dataset. The options from `class_names` on are passed to
        `prepare` when you give a source.
      model: An embedding model, which adds checks for wrong labels, outliers and retouched
        duplicates. `"dinov2-small"` is downloaded on first use, and needs the `embeddings` extra.
        You can also give a model's folder, a Keras model, or any function that takes a batch of
        float32 images (0 to 255) and returns one vector for each image.
      **options

    Returns:
      A dict that can be saved as JSON. Its method `save_html(path)` writes a page for reviewing the
      findings, and `draft_fixes(path)` writes suggested corrections to a file for `fixes=`. Images
      are identified by their `image/filename`. The keys are listed below.

      - `name`, `task`, `class_names`, `splits`, `notes`, `sizes`, `boxes`, `targets`: A summary of
        the dataset.
      - `labels_from`, `splits_from`: Where the build found the labels and the splits.
      - `duplicates`, `exact_duplicates`: Groups of near duplicates, and of identical files.
      - `leaks`: Groups of duplicates that are in more than one split.
      - `label_conflicts`: Groups of duplicates that have different labels.
      - `related`, `related_leaks`: Groups of related images, and those of them that are in more
        than one split.
      - `leaked`: For each held-out split, how many images have a duplicate in train, and how many
        have a duplicate or a related image there.
      - `suggested_group_by`: A pattern for `group_by=`, if similar images share part of their file
        name.
      - `shortcuts`: Irrelevant cues, such as the image's corners or size, that are enough to
        predict its class or split.
      - `odd_annotations`: Boxes that are tiny, nearly coincide or are unusual for their class, and
        empty masks.
      - `shared_names`: Images in different splits whose names suggest that they are augmented
        copies of one photo.
      - `likely_mislabelled`, `outliers`: With `model`, a dict with `path` and `score` for each
        suspect image, the worst first.
      - `likely_copies`: With `model`, pairs of images that may be retouched duplicates.
      - `not_checked`: The checks that did not run or that skipped something, with the reason.
      - `model`, `model_revision`: The model's name, and its commit on Hugging Face.
      - `fixes`, `unmatched_fixes`: The fixes that were applied, and those that match nothing.
      - `reviewed`: For each check, the findings that you accepted by listing all their images under
        `keep` in the fixes.
      - `similar_classes`: Pairs of class names that may mean the same class.
      - `imbalance`, `missing_classes`: Classes that are rare, or absent from a split.
      - `blank`, `dark`, `blurred`, `odd_sizes`: Images of poor quality or of an unusual size.
      - `common_flaws`: Quality problems that affect much of a class. Each is listed once here,
        instead of image by image.
      - `skipped`, `repaired`, `ignored`: Source files that were left out, corrected or not used,
        each with the reason.

    Example:
      >>> report("pets/")["leaks"]
      []
    """
    embedder = None if model is None else embedder_of(model)
    stored = open_dataset(builder, options)
    return Findings(stored, findings(stored, embedder))


def findings(stored: StoredDataset, embedder: Embedder | None = None) -> Report:
    """A build never changes, so its report is remembered for as long as its files look the same."""
    if embedder:
        from_the_extra("sklearn")  # Before the long wait, not after it.
        if not embedder.identity:
            return _examined(stored, embedder)
    shards = [part.filename for split in stored.splits for part in stored.instructions(split)]
    states = [integrity.state_of(epath.Path(shard)) for shard in shards]
    memo, key = memo_of(stored), f"{stored.manifest.build_id} {stored.folder} {states}"
    kind = f"report {_REVISION} {judge.KIND} {embedder and embedder.identity}"
    (text,) = memo.recall_or_compute(
        kind, [key], [stored], lambda _: [json.dumps(_examined(stored, embedder)).encode()]
    )
    return json.loads(text)


def _examined(stored: StoredDataset, embedder: Embedder | None) -> Report:
    evidence = Evidence(stored, embedder)
    pictures = evidence.pictures
    checked = {key: check.find(evidence) for key, check in CHECKS.items()}
    found = {
        "name": stored.name,
        "task": stored.task.name,
        "class_names": stored.class_names,
        "splits": statistics.split_counts(stored.manifest),
        "notes": list(stored.manifest.notes),
        **checked,
        "exact_duplicates": statistics.identical(pictures),
        "related": copies.named(copies.related(evidence)),
        "leaked": statistics.leaked(evidence),
        "suggested_group_by": evidence.grouping.suggested_pattern,
        "sizes": statistics.sizes(pictures),
        "boxes": statistics.box_statistics(pictures) if stored.task.has_objects else None,
        "targets": statistics.targets(stored.manifest),
        "labels_from": stored.manifest.labels_from,
        "splits_from": stored.manifest.splits_from,
        "fixes": list(stored.manifest.fixes),
        "reviewed": reviewed(checked, stored.manifest.fixes, {p.name for p in pictures}),
        "not_checked": [
            {"check": key, **gap._asdict()}
            for key, check in CHECKS.items()
            for gap in check.gaps(evidence)
        ],
        "model": embedder and embedder.title,
        "model_revision": embedder and embedder.revision,
    }
    return cast(Report, found)
