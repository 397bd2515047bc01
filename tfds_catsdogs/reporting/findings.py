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
    """Returns what could spoil results from a dataset, as a dict that is ready for JSON.

    Its `save_html(path)` writes a page, and its `draft_fixes(path)` a file for `fixes=`.

    Args:
      builder: A builder, a source or the name of a built dataset. The options say how a source is
        built.
      model: Also looks for wrong labels, outliers and more copies. "dinov2-small" is downloaded
        once, and needs the extra `embeddings`. Or give a model's folder, a Keras model, or any
        callable from a batch of float32 images in 0..255 to a row of numbers for each.
      **options

    Returns:
      Images go by their `image/filename`. The keys are:
        name, task, class_names, splits, notes, sizes, boxes, targets: What the dataset holds.
        labels_from, splits_from: Where the build found them.
        duplicates, exact_duplicates: Groups of near or identical copies.
        leaks, label_conflicts: Groups of copies that span splits, or differ in class.
        related, related_leaks: Groups that show one subject or scene; those that span splits.
        leaked: For each held-out split, how many images have a copy, or any relative, in train.
        suggested_group_by: A pattern for `group_by=`, if alike images share part of a name.
        shortcuts: Cues such as the corners or the size that give away the class or the split.
        odd_annotations: Boxes that are tiny, coincide or are out of line, and empty masks.
        shared_names: Images in different splits that may be augmented from one photo.
        likely_mislabelled, outliers: With a model, `{"path", "score", ...}`, worst first.
        likely_copies: With a model, pairs that may be retouched copies.
        not_checked: What a check left out, or that it did not run.
        model, model_revision: The model's name, and its commit on Hugging Face.
        fixes, unmatched_fixes: The fixes that were applied, and those that match nothing.
        reviewed: By check, the findings whose images are all under `keep` in the fixes.
        similar_classes: Pairs of names that may mean one class.
        imbalance, missing_classes: Classes that are rare, or absent from a split.
        blank, dark, blurred, odd_sizes: Images to look at.
        common_flaws: One entry, in their place, for a flaw that much of a class has.
        skipped, repaired, ignored: The source's files, each with its reason.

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
