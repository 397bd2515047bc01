"""Images to predict on. They are checked and converted as in a build, but never stored."""

import dataclasses
import glob
import os
import tempfile
from collections.abc import Iterable, Mapping
from typing import Any

from tfds_catsdogs.base import names
from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.base.files import File, scheme
from tfds_catsdogs.base.ledger import OUTCOMES, Ledger
from tfds_catsdogs.base.limits import Limits
from tfds_catsdogs.base.manual import defaults_of
from tfds_catsdogs.base.messages import counted, notice, progress, some
from tfds_catsdogs.base.threads import thread_map
from tfds_catsdogs.build import placement, value_ranges
from tfds_catsdogs.build.check import Checker, ImageFiles
from tfds_catsdogs.build.writing.encoding import Encoder
from tfds_catsdogs.imaging import images
from tfds_catsdogs.imaging.in_memory import HeldImage, is_image, is_one_image
from tfds_catsdogs.loading.learnt import Learnt
from tfds_catsdogs.model.config import BuildConfig
from tfds_catsdogs.model.facts import Facts
from tfds_catsdogs.model.options import OpenOptions
from tfds_catsdogs.model.samples import Sample, Scan
from tfds_catsdogs.model.tasks import TASKS
from tfds_catsdogs.model.tasks.task import TargetSpec
from tfds_catsdogs.source import stating
from tfds_catsdogs.source.listing import list_source
from tfds_catsdogs.source.tree import Tree
from tfds_catsdogs.store.dataset import Split

_OPTIONS = ("limits", "on_error", "value_range", "encoding")
_WITHOUT_EFFECT = ("labels", "data_dir", "seed")
_MOST_NAMED = 20


class UnlabelledSource:
    """Offers what loading needs of a `StoredDataset`."""

    def __init__(self, source: object, options: Mapping[str, Any], model: Learnt | None) -> None:
        usual = defaults_of(OpenOptions)
        given = {key for key, value in options.items() if value != usual.get(key)}
        if idle := sorted(given - {*_OPTIONS, *_WITHOUT_EFFECT}):
            raise DatasetError(f"With labels=None nothing is built, so leave out {some(idle)}.")
        size = model.stored_size if model else None
        config = BuildConfig.of(
            {"image_size": size, **{k: options[k] for k in given & {*_OPTIONS}}}
        )
        limits, ledger = Limits.of(config.limits), Ledger(strict=config.on_error == "raise")
        self._scratch: object = (scratch := tempfile.TemporaryDirectory())
        given_images = _images_in(source)
        self.name = some((one for one in given_images if isinstance(one, str)), 2) or "The data"
        samples = []
        for number, one in enumerate(given_images):
            if isinstance(one, str):
                samples += _samples(one, config, ledger, scratch.name)
            else:
                samples.append(Sample(f"row{number}", one))
        scan = placement.with_distinct_names(Scan(samples, "classification", ""))
        facts = _facts(samples, limits, config, model, ledger)
        self._items = list(placement.placed_items(scan, facts, config, ledger, {}))
        self.outcomes = ledger.outcomes()
        self._mention(ledger.notes)
        if not self._items:
            raise DatasetError(f"{self.name} holds no valid image. Give an image or a folder.")
        self.task, is_raw = TASKS["classification"], bool(model and model.is_raw)
        spec = TargetSpec({"unknown": 0}, config.image_size, 0, 0, ())
        channels = model.stored_channels if model else 3
        is_fast = model.fast_decode if model else True
        self._encoder = Encoder(self.task, spec, {}, "ids", channels, is_raw, is_fast, limits)
        self.shape = (*(config.image_size or (None, None)), channels)
        self.sizes = list(map(self._encoder.stored_size, self._items))
        sizes = set(self.sizes)
        self.common_size = min(sizes) if len(sizes) == 1 else None
        self.max_pixels = max(height * width for height, width in sizes)
        self.names = [item.name for item in self._items]
        self.original_sizes = [item.original_size for item in self._items]
        self.held = {s.name: s.picture.value for s in samples if isinstance(s.picture, HeldImage)}
        """The images that were given in memory, by name."""

    def __getstate__(self) -> dict[str, object]:
        """The unpacked archives stay with the original."""
        return {**vars(self), "_scratch": None}

    def _mention(self, notes: list[str]) -> None:
        skipped = self.outcomes["skipped"]
        lines = [f"  skipped {entry['path']}: {entry['reason']}" for entry in skipped[:_MOST_NAMED]]
        lines += ["  The result's `skipped` lists them all."] * (len(skipped) > _MOST_NAMED)
        for kind in OUTCOMES[1:]:
            lines += [f"  {kind} {e['path']}: {e['reason']}" for e in self.outcomes[kind][:2]]
        if lines or notes:
            counts = ", ".join(f"{len(self.outcomes[kind])} {kind}" for kind in OUTCOMES)
            title = f"{self.name}: {counted(len(self._items), 'image')}; {counts}"
            notice("\n".join([title, *lines, *notes]))

    def count(self, split: Split) -> int:
        return len(self._items)

    def checked_split(self, split: Split) -> Split:
        if split not in ("train", "all"):  # The first is only the functions' default.
            raise DatasetError(f"With labels=None nothing is split, so leave out {split!r}.")
        return "all"

    def image(self, row: int) -> Any:
        """As a build would store it: encoded, or raw pixels."""
        ((_, example),) = self._encoder.examples([self._items[row]])
        return example["image"]


def _images_in(source: Any) -> list[str | HeldImage]:
    """Paths, and images in memory. A list keeps its order."""
    if isinstance(source, str | os.PathLike) or is_one_image(source):
        source = [source]
    found: list[str | HeldImage] = []
    for row in stating.rows_in(source) if isinstance(source, Iterable) else [None]:
        given = stating.image_in(row) if isinstance(row, Mapping) else row
        if isinstance(given, str | os.PathLike):
            path = os.path.expanduser(os.fspath(given))
            is_pattern = not (scheme(path) or os.path.lexists(path))
            matches = glob.glob(path, recursive=True) if is_pattern else []
            found += sorted(matches, key=names.natural_order) or [path]
        elif is_image(given) or isinstance(given, bytes):
            found.append(HeldImage(given))
        else:
            found = []
            break
    if not found:
        raise DatasetError(
            "labels=None takes a folder, an archive, or images as paths, arrays, Pillow images or "
            "rows. For a built dataset's images alone, pass label_mode=None."
        )
    return found


def _samples(path: str, config: BuildConfig, ledger: Ledger, scratch: str) -> list[Sample]:
    """Named by paths that open, as in Keras."""
    if os.path.isfile(path) and not names.has_archive_suffix(path):
        return [Sample(names.as_text(path), File(os.path.abspath(path), os.path.getsize(path)))]
    listing = list_source(path if scheme(path) else os.path.abspath(path))
    own, limits = Ledger(strict=ledger.strict), Limits.of(config.limits)
    tree = Tree(listing, limits, own, tempfile.mkdtemp(dir=scratch), config.encoding)
    for other in tree.files.keys() - set(tree.pictures):
        if names.suffix(other) in images.RAW_SUFFIXES:
            own.skip(other, images.RAW_CAUSE)
        else:
            own.ignore(other, "not an image")
    is_loose = listing.named and not names.has_archive_suffix(path)
    ledger.absorb(
        own, folder := names.as_text(os.path.dirname(path) if is_loose else path.rstrip("/"))
    )
    ordered = sorted(tree.pictures, key=names.natural_order)
    return [Sample(f"{folder}/{picture}", tree.files[picture]) for picture in ordered]


def _facts(
    samples: list[Sample],
    limits: Limits,
    config: BuildConfig,
    model: Learnt | None,
    ledger: Ledger,
) -> list[Facts]:
    files = [ImageFiles(sample.name, sample.picture) for sample in samples]
    checked = thread_map(Checker(limits, "ids").facts, files, lambda one: one.picture.size)
    facts = [found for (found,) in progress(checked, "Checking images", len(files), "images")]
    deep = {value_ranges.kind_of(found) for found in facts if found.deep_values}
    trained = model.value_ranges if model else {}
    if config.value_range or not deep <= trained.keys():
        return value_ranges.with_ranges(
            [s.name for s in samples], facts, config.value_range, ledger
        )
    return [
        dataclasses.replace(f, value_range=trained[value_ranges.kind_of(f)]) if f.deep_values else f
        for f in facts
    ]
