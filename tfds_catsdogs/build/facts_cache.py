"""Gives each image's facts, and decodes only the images that no earlier build has seen."""

import dataclasses
import itertools
from collections.abc import Callable, Collection, Iterator, Sequence

from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.base.files import File
from tfds_catsdogs.base.threads import thread_map
from tfds_catsdogs.build.build_job import Job
from tfds_catsdogs.build.check import CHANGED, Checker, ImageFiles
from tfds_catsdogs.build.writing.encoding import Encoder, by_picture, weight
from tfds_catsdogs.duplicates import fingerprints
from tfds_catsdogs.duplicates.members import Member, Viewer
from tfds_catsdogs.model.facts import FIELDS, Facts
from tfds_catsdogs.model.items import Item


def facts_of(images: Sequence[ImageFiles], checker: Checker, job: Job) -> list[Facts]:
    """By place and stamp, without reading; else by content; else by decoding.

    A fault is never remembered, since its cause may pass.
    """
    kind, listing = f"{FIELDS} {checker}", job.listing
    parsed: dict[bytes, Facts] = {}

    def decoded(new: list[ImageFiles]) -> list[bytes]:
        found = job.runner.gather("Checking images", checker.facts, new, _weight)
        texts = [facts.to_json().encode() for facts in found]
        parsed.update(zip(texts, found, strict=True))
        # By the digests of the very bytes that were decoded.
        sound = {_content_key(f): t for f, t in zip(found, texts, strict=True) if _is_sound(f)}
        job.memo.keep(kind, sound)
        return texts

    def by_content(new: list[ImageFiles]) -> list[bytes]:
        if not (job.earlier_builds and job.memo.recalls):
            return decoded(new)
        digests = job.runner.gather("Recognising images", checker.digests, new, _weight)
        keys = [
            _content_key(found) if found.digest and (found.mask_digest or not files.mask) else ""
            for files, found in zip(new, digests, strict=True)
        ]
        return job.memo.recall_or_compute(kind, keys, new, decoded, is_lasting=lambda text: False)

    def facts_in(text: bytes) -> Facts:
        return parsed.get(text) or Facts.from_json(text)

    stamps = {file.location: listing.stamps[path] for path, file in listing.files.items()}
    places = [_place_of(files, stamps) for files in images]
    texts = job.memo.recall_or_compute(
        kind, places, images, by_content, is_lasting=lambda text: _is_sound(facts_in(text))
    )
    return list(map(facts_in, texts))


def with_fingerprints(
    images: Sequence[ImageFiles], facts: Sequence[Facts], checker: Checker, job: Job
) -> list[Facts]:
    sound = {f.digest: (i, f.checksum) for i, f in zip(images, facts, strict=True) if not f.fault}
    faults: dict[str, str] = {}

    def computed(digests: list[str]) -> list[bytes]:
        new = [sound[digest] for digest in digests]
        found = job.runner.gather(
            "Fingerprinting images", checker.fingerprint, new, lambda pair: _weight(pair[0])
        )
        for digest, one in zip(digests, found, strict=True):
            if one.fault == CHANGED:
                raise DatasetError(f"{sound[digest][0].name}: {CHANGED}. Run the build again.")
            faults[digest] = one.fault
        return [one.fingerprint for one in found]

    digests = list(sound)
    made = job.memo.recall_or_compute(fingerprints.KIND, digests, digests, computed, bool)
    known = dict(zip(digests, made, strict=True))
    return [
        dataclasses.replace(
            f, fingerprint=known.get(f.digest, b""), fault=f.fault or faults.get(f.digest, "")
        )
        for f in facts
    ]


def as_stored(items: Sequence[Item], encoder: Encoder, job: Job) -> list[Member]:
    """Each item with the digest and fingerprint that it will have when it is stored."""

    def computed(new: list[Item]) -> list[bytes]:
        runs = list(by_picture(new))
        found = job.runner.gather("Comparing images", encoder.fingerprints, runs, weight)
        return [facts.to_json().encode() for facts in found]

    converted = [item for item in items if not encoder.keeps_bytes(item)]
    recipes = list(map(encoder.picture_recipe, converted))
    kind = f"as stored, {fingerprints.KIND} {FIELDS}"
    texts = job.memo.recall_or_compute(kind, recipes, converted, computed)
    stored = {item.name: Facts.from_json(text) for item, text in zip(converted, texts, strict=True)}
    facts = (stored.get(item.name, item.facts) for item in items)
    return [Member(i.name, f.digest, f.fingerprint) for i, f in zip(items, facts, strict=True)]


def viewer_of(
    items: Sequence[Item], members: Sequence[Member], views: Callable[[Sequence[Item]], list[bytes]]
) -> Viewer:
    """`members` has what is compared of each item, and `views` shows that for one image's."""
    by_digest = {member.digest: item for member, item in zip(members, items, strict=True)}

    def viewer(digests: Collection[str]) -> Iterator[tuple[str, bytes]]:
        wanted = [digest for digest in by_digest if digest in digests]
        runs = thread_map(views, by_picture(map(by_digest.__getitem__, wanted)), weight)
        return zip(wanted, itertools.chain.from_iterable(runs), strict=True)

    return viewer


def _weight(files: ImageFiles) -> int:
    return files.picture.size


def _is_sound(facts: Facts) -> bool:
    return not (facts.fault or facts.mask_fault)


def _content_key(facts: Facts) -> str:
    return facts.digest + facts.mask_digest


def _place_of(files: ImageFiles, stamps: dict[str, str]) -> str:
    """Empty for what was unpacked into this build's scratch folder."""
    try:
        return _spelled(files.picture, stamps) + _spelled(files.mask, stamps)
    except KeyError:
        return ""


def _spelled(part: object, stamps: dict[str, str]) -> str:
    """All that an image's bytes depend on: its files' states, and how it is taken from them."""
    if isinstance(part, File):
        return (
            f"{part.location}\0{part.offset}\0{part.size}\0{part.member}\0{stamps[part.location]}"
        )
    if part is None or not dataclasses.is_dataclass(part):
        return repr(part)
    inner = (_spelled(getattr(part, field.name), stamps) for field in dataclasses.fields(part))
    return f"{type(part).__name__}({','.join(inner)})"
