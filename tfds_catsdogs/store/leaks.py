"""Notices when this process trains on one build of a source, and evaluates on another.

Two builds may split the same images differently. Reading both sides of each build, as a loop over
seeds does, is sound; one side of each is a leak.
"""

import atexit
import dataclasses
import os
from collections.abc import Iterable

from tfds_catsdogs.base.errors import LeakWarning
from tfds_catsdogs.base.messages import counted, warn
from tfds_catsdogs.model.samples import source_text
from tfds_catsdogs.store.dataset import Split, StoredDataset
from tfds_catsdogs.store.directory import PICTURES_FILE, read_json


@dataclasses.dataclass
class _Reads:
    """The images that were read from one build."""

    name: str
    trained: set[str] = dataclasses.field(default_factory=set)
    held_out: set[str] = dataclasses.field(default_factory=set)
    held_out_came_first: bool = False
    doubt: str = ""
    """A warning that is due unless this build's train split is still read."""


_by_source: dict[str, dict[str, _Reads]] = {}


def note_read(stored: StoredDataset, splits: Iterable[Split]) -> None:
    """Call it once with all the splits that one call reads."""
    origin = stored.directory and stored.directory.origin()
    ids = origin and read_json(stored.folder / PICTURES_FILE)
    if not origin or not ids:
        return
    source = source_text(origin.request.source)
    builds = _by_source.setdefault(os.path.realpath(source), {})
    own = builds.setdefault(stored.manifest.build_id, _Reads(stored.name))
    trained, held_out = _sides(stored, splits, ids)
    # A copy in the build's own train split is a flaw of the source, which the report shows.
    held_out.difference_update(ids.get("train", ()))
    own.held_out_came_first |= bool(held_out) and not (trained or own.trained)
    own.trained |= trained
    own.held_out |= held_out
    if own.trained:
        own.doubt = ""
    for other in builds.values():
        if not own.trained and (shared := held_out & other.trained):
            text = _message(len(shared), source, other, own)
            if other.held_out_came_first:  # Then this program's train read is yet to come.
                own.doubt = text
                atexit.unregister(_voice_doubts)
                atexit.register(_voice_doubts)
                continue
        elif not (own.held_out or other.trained) and (shared := trained & other.held_out):
            text = _message(len(shared), source, own, other)
        else:
            continue
        warn(text, LeakWarning)
        return


def _sides(
    stored: StoredDataset, splits: Iterable[Split], ids: dict[str, list[str]]
) -> tuple[set[str], set[str]]:
    trained: set[str] = set()
    held_out: set[str] = set()
    for split in splits:
        for name, stretch in stored.stretches(split):
            (trained if name == "train" else held_out).update(ids[name][stretch])
    return trained, held_out


def _message(count: int, source: str, training: _Reads, evaluating: _Reads) -> str:
    builds = f"through {training.name}, which is split differently"
    if training.name == evaluating.name:
        builds = "before the dataset was rebuilt and split anew"
    return (
        f"{counted(count, 'held-out image')} of {evaluating.name} from {source} were also read "
        f"for training, {builds}. Scores on them will be too good. Call prepare() once and read "
        "every split from that builder, or give each call the same split_seed and build options."
    )


def _voice_doubts() -> None:
    for builds in _by_source.values():
        for reads in builds.values():
            if reads.doubt:
                warn(reads.doubt, LeakWarning)
