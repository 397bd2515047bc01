"""What the names of files, folders and classes mean."""

import posixpath
import re
import unicodedata
from collections.abc import Iterable, Sequence

from tfds_catsdogs.base import vocabulary

STANDARD_SPLITS = ("train", "validation", "test")
TEXT_SUFFIXES = (
    ".csv", ".tsv", ".txt", ".json", ".jsonl", ".xml", ".yaml", ".yml", ".pbtxt", ".md", ".py",
    ".xlsx",
)  # fmt: skip

ARCHIVE_SUFFIXES = (".zip", ".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz", ".rar", ".7z")

_FILLER = f"(?:{'|'.join(sorted(vocabulary.SPLIT_FILLER))})"
_SPLIT_FOLDER = re.compile(f"{_FILLER}*({'|'.join(sorted(vocabulary.SPLITS))}){_FILLER}*")
_WORD_BREAK = re.compile(
    # A capital; or the step into a script that has no spaces, and out of it.
    r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|(?<=[A-Za-z])(?=[\u3040-\ud7a3])|"
    r"(?<=[\u3040-\ud7a3])(?=[A-Za-z])"
)

_OBJECT = re.compile(r"(.+)#object(\d+)", re.S)
_OTHER_SIDE = {"left": "right", "right": "left", "l": "r", "r": "l"}

_LITTER = {
    "__macosx", "thumbs.db", "ehthumbs.db", "desktop.ini", "@eadir", "#recycle", "#snapshot",
    "@recycle", "@recently-snapshot", "@__thumb", "$recycle.bin", "recycler", "lost+found",
    "system volume information", "__pycache__", "icon\r", "network trash folder",
    "temporary items",
}  # fmt: skip
_LITTER_ENDINGS = (":zone.identifier", "@synoeastream", "@synoresource")


def is_litter(name: str) -> bool:
    """Whether an operating system, notebook or network drive left this file or folder."""
    lower = name.lower()
    return name.startswith((".", "~$")) or lower in _LITTER or lower.endswith(_LITTER_ENDINGS)


def fold(name: str) -> str:
    """A key that is the same in any letter case and Unicode normal form."""
    return name.lower() if name.isascii() else unicodedata.normalize("NFC", name.casefold())


def as_text(name: str) -> str:
    """Spells out the bytes of a file name that are not UTF-8, so that it can be stored."""
    if name.isascii():
        return name
    try:
        return name.encode("utf-8", "surrogateescape").decode("utf-8", "backslashreplace")
    except UnicodeEncodeError:
        return name.encode("utf-8", "backslashreplace").decode()


def stem(path: str) -> str:
    name = path.rpartition("/")[2]
    start = name.rpartition(".")[0]
    return start if start.strip(".") else name


def suffix(path: str) -> str:
    start, dot, end = path.rpartition("/")[2].rpartition(".")
    return f".{end.lower()}" if start and dot else ""


def has_archive_suffix(path: str) -> bool:
    return path.lower().endswith(ARCHIVE_SUFFIXES)


def upload_name(path: str) -> str | None:
    """The part before `.rf.`, which augmented copies of a photo share, as unrelated uploads may."""
    start, found, _ = posixpath.basename(path).partition(".rf.")
    return start if found and "#" not in path else None


def image_and_object(name: str) -> tuple[str, int | None]:
    found = _OBJECT.fullmatch(name)
    return (found[1], int(found[2])) if found else (name, None)


def split_named(folder: str) -> str | None:
    """The split that a whole folder name means: `seg_train` does, `train station` does not."""
    found = _SPLIT_FOLDER.fullmatch(re.sub(r"[\W\d_]", "", fold(folder)))
    return vocabulary.SPLITS[found[1]] if found else None


def split_of_folder(path: str) -> str | None:
    """The split that the innermost split folder above a file gives it."""
    return next(filter(None, map(split_named, reversed(path.split("/")[:-1]))), None)


def split_in_file_name(path: str) -> str | None:
    """The one split that a word of a record or annotation file's name gives."""
    name = posixpath.basename(path)
    softened = re.sub("[A-Z]{2,}", lambda run: run[0].capitalize(), name)  # As in `TRAINset`.
    return split_and_rest(softened)[0] or split_and_rest(name)[0]


def is_split_name(name: str) -> bool:
    """Whether TFDS can store a split under it."""
    return bool(re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII)) and name.lower() != "all"


def standard_split(name: str) -> str:
    """Respells `valid` and the like; any other name stays."""
    return vocabulary.ENGLISH_SPLITS.get(name.lower(), name)


def in_split_order(splits: Iterable[str]) -> list[str]:
    names = set(splits)
    return [s for s in STANDARD_SPLITS if s in names] + sorted(names - set(STANDARD_SPLITS))


def class_name(text: str) -> str:
    """The name as TFDS can store it: it keeps one stripped name a line."""
    text = unicodedata.normalize("NFC", as_text(text))
    return re.sub(r"[\x00\n\r\x0b\x0c\x1c-\x1e\x85\u2028\u2029]+", " ", text).strip()


def class_list(texts: Iterable[str]) -> list[str]:
    """Names for a list whose positions are ids: blank and repeated names must keep their place."""
    names: dict[str, None] = {}
    for position, text in enumerate(texts):
        name = class_name(text) or str(position)
        while name in names:
            name = f"{name} ({position})"
        names[name] = None
    return list(names)


def background_in(classes: Iterable[str]) -> str | None:
    return next((name for name in classes if name.lower() in vocabulary.BACKGROUND_CLASSES), None)


def is_background(name: str) -> bool:
    """Masks that name no classes have it at 0."""
    return name == "0" or bool(background_in([name]))


def sorted_classes(names: Iterable[str]) -> list[str]:
    """Text order, as in Keras, except that whole numbers keep numeric order."""
    ordered = sorted(set(names))
    if all(re.fullmatch(r"-?[0-9]{1,18}", name) for name in ordered):
        ordered.sort(key=int)
    return ordered


def mirrored_order(keypoint_names: Sequence[str]) -> list[int]:
    """For each keypoint, the one that it becomes in a mirror; empty if the names do not tell."""
    words = [
        tuple(re.findall(r"[a-z]+|\d+", re.sub(r"(?<=[a-zLR])(?=[A-Z][a-z])", " ", name).lower()))
        for name in keypoint_names
    ]
    position = {name: number for number, name in enumerate(words)}
    order = [
        position.get(tuple(_OTHER_SIDE.get(word, word) for word in name), number)
        for number, name in enumerate(words)
    ]
    return order if order != sorted(order) and len(position) == len(words) else []


def words(name: str) -> list[str]:
    """The words and numbers of a name, in lower case: `PETS_trainA2` has four."""
    return re.findall(r"[^\W\d_]+|\d+", fold(_WORD_BREAK.sub(" ", name)))


def split_and_rest(name: str) -> tuple[str | None, str]:
    """The one split that a word of a name gives, and its other words."""
    parts = words(name)
    splits = set(filter(None, map(split_named, parts)))
    rest = " ".join(word for word in parts if not split_named(word))
    return (splits.pop() if len(splits) == 1 else None), rest


def sibling_splits(folders: Iterable[str]) -> dict[str, str]:
    """The splits of folders whose names differ in just that word, as `PETS_train`, `PETS_val`."""
    by_rest: dict[str, dict[str, str]] = {}
    for folder in folders:
        split, rest = split_and_rest(folder)
        if split and rest and not split_named(folder):
            by_rest.setdefault(rest, {})[folder] = split
    groups = (group for group in by_rest.values() if len(set(group.values())) > 1)
    return {folder: split for group in groups for folder, split in group.items()}


def likeness_key(name: str) -> str:
    """The same for class names that differ only in case, width or trailing punctuation."""
    return fold(unicodedata.normalize("NFKC", name)).rstrip(" .,;:!?_-。、") or name


def natural_order(path: str) -> tuple[list[list[str | int]], str]:
    """A sorting key with which `2.jpg` comes before `10.jpg`."""
    steps = (re.split(r"([0-9]{1,30})", step) for step in fold(path).split("/"))
    return [[int(p) if n % 2 else p for n, p in enumerate(parts)] for parts in steps], path
