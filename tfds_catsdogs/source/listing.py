"""Lists a source without reading it, which is all that an unchanged source costs."""

import contextlib
import dataclasses
import glob
import hashlib
import itertools
import os
import posixpath
import stat
import uuid
from collections.abc import Collection, Iterable, Iterator, Mapping

from tfds_catsdogs.base import names, vocabulary
from tfds_catsdogs.base.errors import DatasetError, SourceNotFoundError
from tfds_catsdogs.base.files import (
    READ_ERRORS,
    File,
    failure_text,
    remote_filesystem,
    scheme,
)
from tfds_catsdogs.model.samples import Source, source_text
from tfds_catsdogs.source import decoding, rows_file, several
from tfds_catsdogs.source.own_output import (
    OWN_OUTPUT,
    holds_builds,
    is_own_page,
    is_paperwork,
    is_written_out,
)

LITTER = "left by an operating system or tool, or hidden"
_OWN_PAGE = "a page of a catalog that tfds-catsdogs wrote"
# Named once in the report, not file by file.
_HUGE_LITTER = {".git", ".hg", ".svn", ".dvc", ".venv", ".cache", ".snapshot", "#snapshot"}
_REMOTE_MARKS = (
    "size", "ETag", "etag", "generation", "blob_id", "xet_hash", "LastModified", "last_modified",
    "mtime",
)  # fmt: skip


@dataclasses.dataclass
class Listing:
    """Paths are relative to the source, with forward slashes."""

    source: Source
    files: dict[str, File] = dataclasses.field(default_factory=dict)
    stamps: dict[str, str] = dataclasses.field(default_factory=dict)
    folders: set[str] = dataclasses.field(default_factory=set)
    ignored: dict[str, str] = dataclasses.field(default_factory=dict)
    unreadable: dict[str, str] = dataclasses.field(default_factory=dict)
    heads: dict[str, bytes] | None = None
    """The starts of the files that are no images, where reading one again would be slow."""
    named: list[str] = dataclasses.field(default_factory=list)
    """The files that the user named; empty when the source is a folder."""
    parts: dict[str, "Listing"] = dataclasses.field(default_factory=dict)
    """Several sources, each by the folder name under which its paths are listed."""
    guessed_names: dict[str, str] = dataclasses.field(default_factory=dict)
    """Names that are not Unicode, each as it was read, with the encoding that was guessed."""
    rows: str = ""
    """The location of the stated rows that name these files. It changes with their content."""

    def name_of(self, raw: bytes, encoding: str | None, usual: str) -> str:
        if raw.isascii():
            return raw.decode()
        try:
            name, guess = decoding.decode(raw, encoding, usual)
        except UnicodeError:
            name, guess = decoding.decode(raw, None, usual)
        if guess:
            self.guessed_names[name] = guess
        return name

    def stamp_digest(self) -> str:
        """Changes with any file's name, size or times."""
        return self._digest(f"{path}\0{stamp}" for path, stamp in self.stamps.items())

    def size_digest(self) -> str:
        return self._digest(f"{path}\0{file.size}" for path, file in self.files.items())

    def content_digest(self, unused: Collection[str], known: Mapping[str, str]) -> str:
        """Tells a copied or `chmod`ed source from an edited one, by reading it."""

        def content(path: str) -> str:
            if path in unused or scheme(self.files[path].location):
                return self.stamps[path].partition("/")[0]
            if path in known:
                return known[path]
            try:
                with open(self.files[path].location, "rb") as stream:
                    digest = hashlib.file_digest(stream, "sha256").hexdigest()
                    is_as_listed = _stamp(os.fstat(stream.fileno())) == self.stamps[path]
                # After an edit nobody knows which bytes a build read, so nothing may match.
                return digest if is_as_listed else uuid.uuid4().hex
            except OSError as error:
                return failure_text(error)

        return self._digest(f"{path}\0{content(path)}" for path in self.files)

    def _digest(self, lines: Iterable[str]) -> str:
        parts = [*sorted(lines), "", *sorted(self.folders), "", *sorted(self.unreadable)]
        parts += [rows_file.digest_of(one.rows) for one in (self, *self.parts.values()) if one.rows]
        return hashlib.sha256("\0\0".join(parts).encode()).hexdigest()

    def add_local(self, path: str, location: str, status: os.stat_result) -> None:
        self.files[path] = File(location, status.st_size)
        self.stamps[path] = _stamp(status)

    def add_part(self, name: str, part: "Listing") -> None:
        self.parts[name] = part
        self.files.update({f"{name}/{path}": file for path, file in part.files.items()})
        self.stamps.update({f"{name}/{path}": stamp for path, stamp in part.stamps.items()})
        self.unreadable.update({f"{name}/{path}": why for path, why in part.unreadable.items()})
        self.folders.update(f"{name}/{path}" for path in part.folders)

    def forget_folders_above(self, outputs: Collection[str]) -> None:
        """A folder that holds only our own output must not pass for an empty class."""
        above = {folder for path in outputs for folder in _ancestors(path)} & self.folders
        for folder in sorted(above, key=len, reverse=True):
            inside = itertools.chain(self.files, self.folders, self.unreadable)
            if not any(path.startswith(folder + "/") for path in inside):
                self.folders.remove(folder)


def _stamp(status: os.stat_result) -> str:
    """The change time catches an edit that restores the modification time. The inode catches two
    folders that swap names, which changes no time of their files."""
    return f"{status.st_size}:{status.st_mtime_ns}/{status.st_ctime_ns}:{status.st_ino}"


def _ancestors(path: str) -> Iterator[str]:
    while path := posixpath.dirname(path):
        yield path


def is_class_list(path: str) -> bool:
    """Whether a file may name the classes of the record files beside it."""
    name = posixpath.basename(path).lower()
    return name.endswith((".pbtxt", ".labels.txt")) or name in vocabulary.RECORD_CLASS_LISTS


def list_source(source: Source, data_dir: str | None = None) -> Listing:
    """Lists a folder, file or glob, or several. What we wrote inside it is no part of it."""
    if isinstance(source, str) and rows_file.is_rows_file(source):
        return _list_rows(source)
    source = several.sole_match(source)
    listing = Listing(source)
    if parts := several.named_parts(source):
        for name, part in parts.items():
            listing.add_part(name, list_source(part, data_dir))
        return listing
    patterns = [source] if isinstance(source, str) else list(source)
    try:
        if scheme(patterns[0]):
            _list_remote(listing, patterns)
        elif isinstance(source, str) and os.path.isdir(source):
            _Walker(listing, source, data_dir, skips_output=True).walk()
            # Unless our output is all there is, as in a folder that wraps an export.
            if OWN_OUTPUT in listing.ignored.values() and all(map(is_paperwork, listing.files)):
                listing = Listing(source)
                _Walker(listing, source, data_dir, skips_output=False).walk()
        else:
            _list_local_files(listing, patterns)
    except DatasetError:
        raise
    except READ_ERRORS as error:
        raise DatasetError(
            f"{source_text(source)} cannot be listed: {failure_text(error)}. Check your access."
        ) from error
    return listing


def _list_rows(location: str) -> Listing:
    """Just the files that the rows name. Their reader reports those that are missing."""
    if not os.path.exists(location):
        raise SourceNotFoundError(
            "`tfds-catsdogs clean` deleted the saved copy of these rows. Give them to prepare "
            "again."
        )
    root, files = rows_file.root_of(location), rows_file.files_of(location)
    listing = Listing(location, rows=location)
    for file in files:
        with contextlib.suppress(OSError, ValueError):
            if stat.S_ISREG((status := os.stat(file)).st_mode):
                listing.add_local(rows_file.name_under(root, file), file, status)
    if files and not listing.files:
        raise SourceNotFoundError(
            f"None of the files that the rows name exists, such as {files[0]}. Give their whole "
            "paths, or their folder: prepare(folder, labels=rows)."
        )
    return listing


def _not_found(pattern: str) -> SourceNotFoundError:
    return SourceNotFoundError(
        f"The source {pattern} does not exist. Give a folder, an archive or TFRecord files."
    )


def _list_local_files(listing: Listing, patterns: list[str]) -> None:
    locations: list[str] = []
    for pattern in patterns:
        matches = [pattern] if os.path.exists(pattern) else glob.glob(pattern, recursive=True)
        files = sorted(filter(os.path.isfile, matches))
        if matches and not files:
            raise DatasetError(f"{pattern} names no file. Give folders, archives or record files.")
        if not files:
            raise _not_found(pattern)
        locations += files
    parents = {os.path.dirname(location) for location in locations}
    root = os.path.commonpath(list(parents))

    def add(location: str) -> str:
        path = names.as_text(os.path.relpath(location, root).replace(os.sep, "/"))
        listing.add_local(path, location, os.stat(location))
        return path

    listing.named = list(dict.fromkeys(map(add, locations)))
    for parent in parents:
        for location in glob.glob(os.path.join(glob.escape(parent), "*")):
            if is_class_list(os.path.basename(location)) and os.path.isfile(location):
                add(location)


def _list_remote(listing: Listing, patterns: list[str]) -> None:
    remote = remote_filesystem(patterns[0])
    prefix = f"{scheme(patterns[0])}://"
    found: dict[str, dict[str, object]] = {}
    try:
        remote.invalidate_cache()
        is_folder = len(patterns) == 1 and "*" not in patterns[0] and remote.isdir(patterns[0])
        for pattern in patterns:
            matches = (remote.find if is_folder else remote.glob)(pattern, detail=True)
            if not matches:
                raise FileNotFoundError(pattern)
            found.update(matches)
        parents = {posixpath.dirname(key) for key in found}
        named = set() if is_folder else set(found)
        for parent in () if is_folder else parents:
            beside = remote.ls(prefix + parent, detail=True)
            found.update({info["name"]: info for info in beside if is_class_list(info["name"])})
    except FileNotFoundError as error:
        raise _not_found(source_text(listing.source)) from error
    except Exception as error:  # Each store's client has errors of its own.
        raise DatasetError(
            f"{patterns[0]} cannot be listed: {error}. Check the endpoint and the keys."
        ) from error
    root = patterns[0].removeprefix(prefix) if is_folder else posixpath.commonpath(list(parents))
    for key, info in sorted(found.items()):
        path = posixpath.relpath(key, root)
        if info.get("type") != "file" or key.endswith("/"):
            continue
        if any(map(names.is_litter, path.split("/"))):
            listing.ignored[path] = LITTER
            continue
        listing.files[path] = File(prefix + key, int(str(info["size"])))
        stamp = repr([str(info.get(mark)) for mark in _REMOTE_MARKS])
        listing.stamps[path] = hashlib.sha256(stamp.encode()).hexdigest()
        if key in named:
            listing.named.append(path)


class _Walker:
    def __init__(
        self, listing: Listing, root: str, data_dir: str | None, *, skips_output: bool
    ) -> None:
        self._listing = listing
        self._root = os.path.realpath(root)
        self._data_dir = data_dir and os.path.realpath(data_dir)
        self._skips_output = skips_output
        self._outputs: list[str] = []
        if self._data_dir and _is_within(self._data_dir, self._root):
            # Even before it exists, so that the first build does not change the listing.
            self._outputs.append(os.path.relpath(self._data_dir, self._root).replace(os.sep, "/"))
        self._linked: set[str] = set()

    def walk(self) -> None:
        pending = [(self._root, "", False)]
        while pending:
            folder, prefix, in_litter = pending.pop()
            try:
                with os.scandir(folder) as found:
                    entries = sorted(found, key=lambda entry: entry.name)
            except OSError as error:
                if not prefix:
                    raise
                kind = self._listing.ignored if in_litter else self._listing.unreadable
                kind[prefix[:-1]] = f"the folder cannot be read ({failure_text(error)})"
                continue
            if prefix and not in_litter and self._is_output(folder, entries):
                self._listing.folders.remove(prefix[:-1])
                self._listing.ignored[prefix[:-1]] = OWN_OUTPUT
                self._outputs.append(prefix[:-1])
                continue
            for entry in entries:
                path = prefix + names.as_text(entry.name)
                if in_litter or names.is_litter(entry.name):
                    if entry.is_dir(follow_symlinks=False) and entry.name not in _HUGE_LITTER:
                        pending.append((entry.path, path + "/", True))
                    else:
                        self._listing.ignored[path] = LITTER
                elif subfolder := self._visit(entry, path):
                    self._listing.folders.add(path)
                    pending.append((subfolder, path + "/", False))
        self._listing.forget_folders_above(self._outputs)

    def _is_output(self, folder: str, entries: list[os.DirEntry[str]]) -> bool:
        present = {entry.name for entry in entries}
        return holds_builds(folder, present) or (self._skips_output and is_written_out(present))

    def _visit(self, entry: os.DirEntry[str], path: str) -> str | None:
        """Lists a file, or returns the real location of a folder to enter."""
        try:
            status = os.stat(entry.path)  # On Windows, `entry.stat` has no inode.
        except OSError as error:
            what = "the link leads nowhere" if entry.is_symlink() else "it cannot be read"
            self._listing.unreadable[path] = f"{what} ({failure_text(error)})"
            return None
        if stat.S_ISREG(status.st_mode):
            if is_own_page(entry.path, entry.name):
                self._listing.ignored[path] = _OWN_PAGE
                return None
            self._listing.add_local(path, entry.path, status)
            return None
        if not stat.S_ISDIR(status.st_mode):
            self._listing.ignored[path] = "not a regular file"
            return None
        target = os.path.realpath(entry.path) if entry.is_symlink() else entry.path
        if self._data_dir and target in (self._data_dir, os.path.join(self._data_dir, "downloads")):
            return None
        if entry.is_symlink() and (reason := self._why_not_follow(entry.path, target, path)):
            self._listing.ignored[path] = reason
            return None
        return target

    def _why_not_follow(self, link: str, target: str, path: str) -> str | None:
        if _is_within(link, target) or _is_within(self._root, target):
            return "a link to a folder that contains it"
        if target in self._linked:
            return "a link to a folder that another link already gives"
        if _is_within(target, self._root):
            inside = os.path.relpath(target, self._root).replace(os.sep, "/")
            hidden = any(map(names.is_litter, inside.split("/")))
            # People make splits out of links into a pool of images beside them.
            makes_split = names.split_of_folder(path + "/") and not names.split_of_folder(
                inside + "/"
            )
            if not hidden and not makes_split:
                return f"a link to {names.as_text(inside)}, which is read under its own name"
        self._linked.add(target)
        return None


def _is_within(path: str, folder: str) -> bool:
    return (path + os.sep).startswith(folder.rstrip(os.sep) + os.sep)
