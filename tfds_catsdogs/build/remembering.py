"""Gathers each picture's facts, and decodes only those that no earlier build has seen."""

import dataclasses
from collections.abc import Sequence

from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.base.files import File
from tfds_catsdogs.build.check import CHANGED, Checker
from tfds_catsdogs.build.runners import Runner
from tfds_catsdogs.imaging import looks
from tfds_catsdogs.model.facts import FIELDS, Facts
from tfds_catsdogs.model.samples import Sample
from tfds_catsdogs.source.listing import Listing
from tfds_catsdogs.store.memo import Memo


@dataclasses.dataclass(frozen=True)
class Gatherer:
    checker: Checker
    runner: Runner
    memo: Memo

    def facts(self, samples: Sequence[Sample], listing: Listing, *, has_past: bool) -> list[Facts]:
        """By place and stamp, without reading; then, if the source was built before, by content."""
        kind = f"{FIELDS} {self.checker}"
        stamps = {file.location: listing.stamps[path] for path, file in listing.files.items()}
        places = [_place_of(sample, stamps) for sample in samples]
        by_place = self.memo.recall(kind, filter(None, places))
        found = {n: Facts.from_json(by_place[p]) for n, p in enumerate(places) if p in by_place}
        unplaced = [number for number in range(len(samples)) if number not in found]
        files = {n: (samples[n].picture, samples[n].mask) for n in unplaced}
        if files and has_past and self.memo.recalls:
            digests = self.runner.gather(
                "Recognising pictures", self.checker.digests, list(files.values()), _weight
            )
            keys = {n: _content_key(samples[n], d) for n, d in zip(unplaced, digests, strict=True)}
            known = self.memo.recall(kind, filter(None, keys.values()))
            found |= {n: Facts.from_json(known[key]) for n, key in keys.items() if key in known}
        if files := {number: pair for number, pair in files.items() if number not in found}:
            new = self.runner.gather(
                "Checking pictures", self.checker, list(files.values()), _weight
            )
            found |= dict(zip(files, new, strict=True))
        learnt = {}
        for number in unplaced:
            # A file that could not be read may be readable next time.
            if key := _content_key(samples[number], found[number]):
                learnt[key] = learnt[places[number] or key] = found[number].to_json().encode()
        self.memo.keep(kind, learnt)
        return [found[number] for number in range(len(samples))]

    def with_looks(self, samples: Sequence[Sample], facts: Sequence[Facts]) -> list[Facts]:
        sound = {f.digest: (s, f) for s, f in zip(samples, facts, strict=True) if not f.fault}
        known, faults = self.memo.recall(looks.KIND, sound), {}
        if missing := [digest for digest in sound if digest not in known]:
            parts = [(sound[digest][0].picture, sound[digest][1].checksum) for digest in missing]
            seen = self.runner.gather("Looking at pictures", self.checker.look, parts, _weight)
            new = {digest: f.look for digest, f in zip(missing, seen, strict=True) if f.look}
            faults = {digest: f.fault for digest, f in zip(missing, seen, strict=True) if f.fault}
            self.memo.keep(looks.KIND, new)
            known |= new
        for digest in (digest for digest, fault in faults.items() if fault == CHANGED):
            raise DatasetError(f"{sound[digest][0].name}: {CHANGED}. Run the build again.")
        return [
            dataclasses.replace(
                f, look=known.get(f.digest, b""), fault=f.fault or faults.get(f.digest, "")
            )
            for f in facts
        ]


def _weight(part: tuple) -> int:
    return part[0].size


def _content_key(sample: Sample, facts: Facts) -> str:
    is_read = facts.digest and (sample.mask is None or facts.mask_digest)
    return facts.digest + facts.mask_digest if is_read else ""


def _place_of(sample: Sample, stamps: dict[str, str]) -> str:
    """Empty for what was unpacked into this build's scratch folder."""
    try:
        return _spelled(sample.picture, stamps) + _spelled(sample.mask, stamps)
    except KeyError:
        return ""


def _spelled(part: object, stamps: dict[str, str]) -> str:
    """All that a picture's bytes depend on: its files' states, and how it is taken from them."""
    if isinstance(part, File):
        return (
            f"{part.location}\0{part.offset}\0{part.size}\0{part.member}\0{stamps[part.location]}"
        )
    if part is None or not dataclasses.is_dataclass(part):
        return repr(part)
    inner = (_spelled(getattr(part, field.name), stamps) for field in dataclasses.fields(part))
    return f"{type(part).__name__}({','.join(inner)})"
