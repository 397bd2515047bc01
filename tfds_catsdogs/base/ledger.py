"""What became of every input file. Readers notice problems; this one policy decides."""

import contextlib
import posixpath
from collections.abc import Iterator
from typing import Literal, NotRequired, TypedDict

from tfds_catsdogs.base.errors import DatasetError, Fault, MissingPicture
from tfds_catsdogs.base.messages import printable, warn

Outcome = Literal["skipped", "repaired", "ignored"]
OUTCOMES: tuple[Outcome, ...] = ("skipped", "repaired", "ignored")


class Entry(TypedDict):
    path: str
    reason: str
    line: NotRequired[int]


class FileOutcomes(TypedDict):
    """The content of `files.json`."""

    skipped: list[Entry]
    repaired: list[Entry]
    ignored: list[Entry]
    read: list[str]


class Ledger:
    def __init__(self, *, strict: bool = False) -> None:
        self.strict = strict
        self.skipped: list[Entry] = []
        self.repaired: list[Entry] = []
        self.ignored: list[Entry] = []
        self.notes: list[str] = []
        self.warnings: list[tuple[str, type[Warning]]] = []
        """The notes that mean a wrong result, which a finished build raises."""
        self.read: set[str] = set()
        """Files that were used without being images: annotations, class lists, records."""
        self.lost_pictures: set[object] = set()
        """One key for each, however many rows speak of it."""
        self.lost_objects = 0

    def fault(self, path: str, cause: str, line: int | None = None) -> None:
        """Skips something bad, or stops under `on_error="raise"`."""
        self.stop_if_strict(path, cause, line)
        self.skip(path, cause, line)

    def lose_picture(self, path: str, cause: str) -> None:
        """A fault that costs an image, and so counts towards `max_bad_fraction`."""
        self.fault(path, cause)
        self.lost_pictures.add(path)

    def stop_if_strict(self, path: str, cause: str, line: int | None = None) -> None:
        if self.strict:
            place = printable(path) + (f", line {line}" if line else "")
            raise DatasetError(
                f"{place}: {cause}. Fix or remove it, or pass on_error='skip' to go on and have "
                "it listed in the report."
            )

    @contextlib.contextmanager
    def guard(
        self,
        path: str,
        line: int | None = None,
        *,
        losing: Literal["image", "object", ""] = "",
        about: str = "",
    ) -> Iterator[None]:
        """Turns a `Fault` in the block into a fault of `path`, losing an "image" or "object"."""
        try:
            yield
        except Fault as fault:
            cause = f"{about}: {fault.cause}" if about else fault.cause
            self.fault(fault.path or path, cause, fault.line or line)
            if isinstance(fault, MissingPicture):
                self.lost_pictures.add((posixpath.dirname(path), fault.reference))
            elif losing == "image":
                self.lost_pictures.add((path, line, about))
            self.lost_objects += losing == "object"

    def skip(self, path: str, reason: str, line: int | None = None) -> None:
        self.skipped.append(_entry(path, reason, line))

    def repair(self, path: str, reason: str, line: int | None = None) -> None:
        self.repaired.append(_entry(path, reason, line))

    def ignore(self, path: str, reason: str) -> None:
        self.ignored.append(_entry(path, reason, None))

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def warn(self, text: str, category: type[Warning] = UserWarning) -> None:
        if text not in self.notes:
            self.warnings.append((text, category))
        self.note(text)

    def raise_warnings(self) -> None:
        for text, category in self.warnings:
            warn(text, category)

    def absorb(self, other: "Ledger", folder: str) -> None:
        """Takes over the ledger of one source among several."""
        for own, theirs in (
            (self.skipped, other.skipped),
            (self.repaired, other.repaired),
            (self.ignored, other.ignored),
        ):
            own += [{**entry, "path": f"{folder}/{entry['path']}"} for entry in theirs]
        self.notes += [f"{folder}: {note}" for note in other.notes]
        self.warnings += [(f"{folder}: {text}", kind) for text, kind in other.warnings]
        self.read.update(f"{folder}/{path}" for path in other.read)
        self.lost_pictures.update((folder, key) for key in other.lost_pictures)
        self.lost_objects += other.lost_objects

    def mentioned(self) -> set[str]:
        return self.read | {entry["path"] for entry in self.skipped + self.ignored}

    def outcomes(self) -> FileOutcomes:
        def in_order(entries: list[Entry]) -> list[Entry]:
            # A file that is read for its labels and for its splits has its faults met twice.
            once = {(entry["path"], entry["reason"]): entry for entry in entries}
            return sorted(once.values(), key=lambda entry: (entry["path"], entry.get("line", 0)))

        return {
            "skipped": in_order(self.skipped),
            "repaired": in_order(self.repaired),
            "ignored": in_order(self.ignored),
            "read": sorted(self.read),
        }


def _entry(path: str, reason: str, line: int | None) -> Entry:
    if line is None:
        return {"path": path, "reason": reason}
    return {"path": path, "reason": f"line {line}: {reason}", "line": line}
