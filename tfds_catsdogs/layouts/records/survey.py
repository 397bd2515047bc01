"""One streaming pass that checks every record and learns what each key holds."""

import collections
import dataclasses
import functools
import hashlib
import re

import numpy as np

from tfds_catsdogs.base.errors import LayoutError
from tfds_catsdogs.base.messages import some
from tfds_catsdogs.base.tfds_private import Feature
from tfds_catsdogs.imaging import images
from tfds_catsdogs.layouts.records import streams, values
from tfds_catsdogs.layouts.records.streams import Features, RecordRef
from tfds_catsdogs.source.tree import Tree

_MOST_DISTINCT = 50_000
_MOST_KEYS = 1_000
_SAMPLE_RECORDS = 32
_SAMPLE_BYTES = 64 << 20


@dataclasses.dataclass
class KeySummary:
    present: int = 0
    kinds: set[str] = dataclasses.field(default_factory=set)
    counts: tuple[int, int] = (2**62, 0)
    """The fewest and most values in a record."""
    byte_lengths: tuple[int, int] = (2**62, 0)
    encoded: int = 0
    """Records in which it is an encoded image."""
    scalars: collections.Counter[float | str] = dataclasses.field(
        default_factory=collections.Counter
    )
    """How often each single number or short text occurs."""

    def add(self, feature: Feature) -> None:
        kind = values.kind_of(feature)
        items = getattr(feature, f"{kind}_list").value if kind != "empty" else []
        self.present += 1
        self.kinds.update([kind] if len(items) else [])
        self.counts = (min(self.counts[0], len(items)), max(self.counts[1], len(items)))
        scalar = items[0] if len(items) == 1 else None
        if kind == "bytes" and len(items):
            first = items[0]
            self.byte_lengths = (
                min(self.byte_lengths[0], len(first)),
                max(self.byte_lengths[1], len(first)),
            )
            self.encoded += images.sniff(first[:64]) is not None
            is_text = len(items) == 1 and not (len(first) > 200 and values.is_base64(first[:1024]))
            scalar = values.short_text(first) if is_text else None
        if scalar is not None and (scalar in self.scalars or len(self.scalars) < _MOST_DISTINCT):
            self.scalars[scalar] += 1

    def describe(self) -> str:
        def span(bounds: tuple[int, int]) -> str:
            return f"{bounds[0]:,}" if bounds[0] == bounds[1] else f"{bounds[0]:,} to {bounds[1]:,}"

        text = f"{' or '.join(sorted(self.kinds)) or 'empty'} x {span(self.counts)}"
        if "bytes" in self.kinds:
            text += f", {span(self.byte_lengths)} bytes"
        if self.encoded:
            return f"{text}, encoded images"
        if self.scalars:
            first = sorted(self.scalars, key=str)[:3]
            shown = (f"{v:.4g}" if isinstance(v, float) else repr(v)[:40] for v in first)
            text += f", such as {some(shown)}"
        return text


@dataclasses.dataclass
class Survey:
    paths: list[str]
    records: list[RecordRef]
    keys: dict[str, KeySummary]

    @functools.cached_property
    def sample(self) -> list[Features]:
        """Records from all over the source, since scripts often write class by class."""
        ranked = sorted(
            self.records, key=lambda ref: hashlib.sha256(str(ref.number).encode()).digest()
        )
        chosen = ranked[:_SAMPLE_RECORDS]
        within = np.cumsum([ref.file.size for ref in chosen]) <= _SAMPLE_BYTES
        return [streams.parse(ref.file.load()) for ref in chosen[: max(2, within.sum())]]

    def describe_keys(self) -> str:
        return "\n".join(
            f"  {key}: {summary.describe()}"
            + (f", in {summary.present:,} records" if summary.present < len(self.records) else "")
            for key, summary in sorted(self.keys.items())
        )


def _refuse_several_sizes(paths: list[str]) -> None:
    sized = {
        found[2]: found[1] for path in paths if (found := re.match(r"(.*?(\d+x\d+)[^/]*)/", path))
    }
    if len(sized) > 1:
        raise LayoutError(
            f"{some(sized.values())} seem to hold the same images in several sizes, which would "
            "put copies into every split. Give one of these folders."
        )


def survey(tree: Tree, *, salvage: bool) -> Survey:
    paths = streams.record_paths(tree)
    if not paths:
        raise LayoutError(
            f"{tree.title} holds no TFRecord files (found: {tree.contents()}). Give a record "
            "file, a list, a glob or a folder of them."
        )
    _refuse_several_sizes(paths)
    if missing := streams.missing_shards(paths):
        tree.ledger.note(f"These shards are missing from their sets: {some(missing)}.")
    result = Survey(paths, [], collections.defaultdict(KeySummary))
    for path in paths:
        for ref, data in streams.checked_records(tree, path, salvage=salvage):
            with tree.ledger.guard(ref.name, losing="image"):
                features = streams.parse(data)
                for key in features:
                    if key in result.keys or len(result.keys) < _MOST_KEYS:
                        result.keys[key].add(features[key])
                result.records.append(ref)
    result.keys = dict(sorted(result.keys.items()))
    if not result.records:
        reason = f" ({tree.ledger.skipped[0]['reason']})" if tree.ledger.skipped else ""
        raise LayoutError(
            f"{some(paths)} holds no intact tf.train.Example record{reason}. Check the file."
        )
    return result
