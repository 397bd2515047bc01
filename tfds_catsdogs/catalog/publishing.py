"""Puts a prepared dataset into a catalog, under the user's own name."""

import dataclasses
import hashlib
import json
import os
import pathlib
import re
import shutil
from typing import Any, Unpack

import tensorflow_datasets as tfds
from etils import epath

from tfds_catsdogs.base import tfds_private
from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.base.files import file_digest, scheme
from tfds_catsdogs.base.ledger import FileOutcomes
from tfds_catsdogs.base.manual import spelled_out
from tfds_catsdogs.base.messages import counted, notice, some
from tfds_catsdogs.catalog import changed_images, croissant, destinations, history, pages, settings
from tfds_catsdogs.catalog.entries import UNKNOWN_LICENCE, Entry
from tfds_catsdogs.catalog.load_calls import UNKNOWN_FOLDER
from tfds_catsdogs.downloads.addresses import checked_address
from tfds_catsdogs.model import changes
from tfds_catsdogs.model.manifest import MANIFEST_KEY, Manifest, Publication
from tfds_catsdogs.model.options import OpenOptions, Path
from tfds_catsdogs.preparing import Dataset, open_dataset
from tfds_catsdogs.store import checksums, contents, differences
from tfds_catsdogs.store.dataset import StoredDataset
from tfds_catsdogs.store.directory import (
    EXAMPLES_FILE,
    INFO_FILE,
    LEDGER_FILE,
    VERSION_PATTERN,
    read_manifest,
)
from tfds_catsdogs.store.finding import versions_of
from tfds_catsdogs.store.staging import staging_folder
from tfds_catsdogs.store.summary import load_function, what_it_holds

_STAGING = ".publishing"


@spelled_out
def publish(
    builder: Dataset,
    name: str,
    catalog: Path,
    version: str | None = None,
    *,
    description: str | None = None,
    homepage: str | None = None,
    license: str | None = None,
    citation: str | None = None,
    creator: str | None = None,
    public_url: str | None = None,
    **options: Unpack[OpenOptions],
) -> pathlib.Path:
    """Copies a dataset into a catalog, which is a folder of versioned datasets to share.

    Others can open it with plain TFDS, as `tfds.load(name, data_dir=catalog)`, without installing
    this package. Each version also gets a web page. A published version never changes: publishing
    the same data again does nothing, and changed data gets a new version.

    Args:
      builder: The dataset: a builder from `prepare`, a source that `prepare` accepts (such as a
        folder), or the name of a built dataset. The options from `class_names` on are passed to
        `prepare` when you give a source.
      name: The name of the dataset in the catalog, in lower-case letters, digits and `_`.
      catalog: A folder, which is created if needed, or a location in an object store, such as
        `"s3://bucket/datasets"`.
      version: Three numbers, such as `"1.0.0"`. Default: the next version.
      description: The text for the dataset's page. Default: a sentence with its size and task.
      homepage: The URL of the dataset's home page. Default: the one that the source gives.
      license: The dataset's licence. Default: the one that the source gives, or else unknown.
      citation: A BibTeX entry. If the source has a citation of its own, both are kept.
      creator: Who made the dataset. Default: the provider that the source names, or else unknown.
      public_url: The URL at which others reach the catalog, which the code samples on its pages
        use. The catalog remembers it for later calls; pass `""` to clear it.
      **options

    Returns:
      The folder of the published version. In an object store, it is an `etils.epath.Path`.

    Example:
      >>> publish("pets/", "pets", "team-datasets/", license="CC BY 4.0").name
      '1.0.0'
    """
    check_request(name, catalog, version, public_url)
    location = destinations.checked_location(os.fspath(catalog))
    stored = open_dataset(builder, options)
    about = {
        "description": description,
        "homepage": homepage,
        "license": license,
        "citation": citation,
        "creator": creator,
    }
    given = {key: value for key, value in about.items() if value}
    if stored.checksums and (problems := stored.problems()):
        raise stored.damaged(f"Nothing was published, since {problems[0]}")
    digest = _content_digest(stored)
    with destinations.opened(location) as destination:
        root = destination.folder
        target, given = _choose_target(root / name, version, digest, given, stored.manifest)
        site = _site(destination, public_url)
        with staging_folder(root / _STAGING):
            if is_new := not target.exists():
                _write_entry(stored, destination, target, Publication(digest, given), site)
                destination.add_version(root / _STAGING, target)
        pages.write_index(root, site)
    notice(
        f"{name} {target.name} is {'now' if is_new else 'already'} published. Open it with:\n"
        + _opening_call(name, location, stored.file_format)
    )
    return epath.Path(f"{location}/{name}/{target.name}") if scheme(location) else target


def _site(destination: destinations.Destination, public_url: str | None) -> pages.Site:
    """It remembers a new `public_url`."""
    stated = settings.public_url_of(destination.folder)
    if public_url is not None and (given := public_url and checked_address(public_url)) != stated:
        settings.remember_public_url(destination.folder, given, destination.location)
        stated = given
    if stated:
        return pages.Site(stated, is_stated=True)
    place = destination.location if scheme(destination.location) else UNKNOWN_FOLDER
    return pages.Site(place, is_stated=False)


def _opening_call(name: str, location: str, file_format: str) -> str:
    function = load_function(file_format)
    if scheme(location):
        return (
            f"  tfds_catsdogs.register_catalog('catalog', {location!r})\n"
            f"  {function}('catalog:{name}')"
        )
    return f"  {function}({name!r}, data_dir={location!r})"


def check_request(name: str, catalog: Path, version: str | None, public_url: str | None) -> None:
    """Before a source is built, which may take long."""
    if not isinstance(name, str) or not re.fullmatch(r"[a-z][a-z0-9_]*", name):
        raise DatasetError(
            f"name={name!r} is not a TFDS name. Use lower-case letters, digits and _, as in "
            "'my_pets'."
        )
    if name == "downloads" or (tfds_private.is_tfds_dataset(name)):
        raise DatasetError(
            f"TFDS already uses the name {name!r}, and would load that. Try 'my_{name}'."
        )
    if version is not None and not VERSION_PATTERN.fullmatch(str(version)):
        raise DatasetError(f"version={version!r} is not valid. Give three numbers, as in '1.0.0'.")
    destinations.checked_location(os.fspath(catalog))
    if public_url:
        checked_address(public_url)


def _content_digest(stored: StoredDataset) -> str:
    """The same for the same examples, however they were sharded or serialised."""
    about = [stored.file_format, repr(stored.info.features), stored.class_names]
    about += stored.manifest.target_names
    digest = hashlib.sha256(json.dumps(about).encode())
    for split in stored.splits:
        digest.update(split.encode())
        examples = map(tfds_private.Example.FromString, stored.serialized(split))
        for part in sorted(
            hashlib.sha256(e.SerializeToString(deterministic=True)).digest() for e in examples
        ):
            digest.update(part)
    return digest.hexdigest()


def _choose_target(
    folder: pathlib.Path, version: str | None, digest: str, given: dict[str, str], built: Manifest
) -> tuple[pathlib.Path, dict[str, str]]:
    """The version's folder, which exists if there is nothing to do, and the options to record."""
    versions = versions_of(folder)
    if not versions:
        return folder / str(version or "1.0.0"), given
    previous = str(version) if str(version) in versions else versions[-1]
    manifest = read_manifest(tfds.core.Path(folder / previous))
    if not (manifest and (published := manifest.published)):
        raise DatasetError(
            f"{folder.name} {previous} in this catalog was not published by tfds-catsdogs. Use "
            "another name."
        )
    same_data = published.digest == digest and list(manifest.folds) == list(built.folds)
    # Data with other credit comes from elsewhere, so it inherits no licence or description.
    same_credit = built.credit.owners() == manifest.credit.owners()
    inherits = same_data or same_credit
    merged = {**published.options, **given} if inherits else given
    if lost := sorted(published.options.keys() - merged.keys()):
        notice(f"The sources' credit differs from {previous}, whose {some(lost)} is not kept.")
    elif not same_data and (kept := sorted(published.options.keys() - given.keys())):
        notice(f"Kept from {previous}, since the sources' credit is the same: {some(kept)}.")
    is_same = same_data and same_credit and merged == published.options
    if is_same and version in (None, previous):
        return folder / previous, merged
    if previous == str(version):
        raise DatasetError(
            f"{folder.name} {version} already exists with "
            f"{'another description or credit' if same_data else 'other data'}, "
            "and a published version never changes. Leave version out to get the next one."
        )
    major, minor, patch = map(int, previous.split("."))
    following = f"{major}.{minor}.{patch + 1}" if same_data else f"{major + 1}.0.0"
    return folder / str(version or following), merged


def _write_entry(
    stored: StoredDataset,
    destination: destinations.Destination,
    target: pathlib.Path,
    publication: Publication,
    site: pages.Site,
) -> None:
    staging = destination.folder / _STAGING
    name, version = target.parent.name, target.name
    suffix = stored.info.file_format.file_suffix
    shards = {}
    for split in stored.splits:
        paths = stored.info.splits[split].filepaths
        for number, path in enumerate(paths):
            shard = f"{name}-{split}.{suffix}-{number:05}-of-{len(paths):05}"
            with path.open("rb") as source, (staging / shard).open("wb") as copy:
                shutil.copyfileobj(source, copy, 1 << 20)
            shards[shard] = file_digest(staging / shard)
            if shards[shard] != stored.checksums.get(path.name, shards[shard]):
                raise DatasetError(f"{path} changed while it was being copied. Publish again.")
    stored.info.features.save_config(os.fspath(staging))
    (staging / LEDGER_FILE).write_text(json.dumps(_without_local_paths(stored.outcomes())))
    if listed := contents.listed(stored.folder):
        (staging / EXAMPLES_FILE).write_text(contents.to_json(listed))
    since, lines = _write_changes(stored, destination, target)
    publication = dataclasses.replace(publication, since=since, changes=lines)
    manifest = dataclasses.replace(stored.manifest, files={}, checksums={}, published=publication)
    (staging / "metadata.json").write_text(json.dumps({MANIFEST_KEY: manifest.to_json()}))
    info = _info(stored, name, version, dict(publication.options))
    (staging / INFO_FILE).write_text(json.dumps(info, indent=2, sort_keys=True))
    (staging / "LICENSE").write_text(info["redistributionInfo"]["license"], "utf-8")

    (staging / "croissant.json").write_text(croissant.metadata(Entry(staging), shards), "utf-8")
    entry = Entry(staging)
    pages.write_version_pages(entry, target.parent, site)
    checksums.write(staging, shards)
    if since:
        releases = history.releases(entry, target.parent)
        notice(next(release.changes for release in releases if release.version == version))


def _write_changes(
    stored: StoredDataset, destination: destinations.Destination, target: pathlib.Path
) -> tuple[str, list[str]]:
    """Returns the version before `target`, and what differs from it."""
    number = tfds.core.Version(target.name)
    earlier = [v for v in versions_of(target.parent) if tfds.core.Version(v) < number]
    if not earlier:
        return "", []
    previous = target.parent / earlier[-1]
    destination.fetch_for_comparing(previous, needs_shards=not contents.listed(stored.folder))
    try:
        before = StoredDataset(tfds.builder_from_directory(previous))
        found = differences.between(before, stored)
    except tfds_private.DAMAGED_INFO as error:
        notice(f"{previous.name} cannot be read ({error}), so the changes are not recorded.")
        return "", []
    changed_images.write(destination.folder / _STAGING, found, stored)
    lines = [f"{changes.one_line(found)}.", *changes.dangers(found)]
    destination.fetch_file(pathlib.Path(before.first_shard.filename))
    if changed_images.are_re_encoded(found, before, stored):
        lines.append("Images whose source is the same were re-encoded, so their pixels may differ.")
    return previous.name, lines


def _without_local_paths(files: FileOutcomes) -> FileOutcomes:
    """A reason may quote an absolute path from an annotation or an archive."""
    for entry in files["skipped"] + files["repaired"] + files["ignored"]:
        for key in ("path", "reason"):
            entry[key] = re.sub(r"""(^|['"])(?:[A-Za-z]:)?/[^'"]*/""", r"\1", entry[key])
    return files


def _info(stored: StoredDataset, name: str, version: str, given: dict[str, str]) -> dict[str, Any]:
    """`dataset_info.json`, with only the fields that describe the data."""
    built = json.loads(stored.info.as_json)
    if earlier := stored.manifest.published:
        given = {**earlier.options, **given}
    credit = stored.manifest.credit
    total = counted(stored.info.splits.total_num_examples, "image")
    holding = f"{'in' if stored.task.has_classes else 'with'} {what_it_holds(stored.manifest)}"
    usual = f"{total} {holding}, for {stored.task.title}."
    paragraphs = [
        given.get("description", usual),
        stored.manifest.model_labelled_text,
        credit.description(),
    ]
    homepage = given.get("homepage") or credit.url
    own_citation = f"@misc{{{name},\n  title = {{{name}}},\n  note = {{Version {version}}}\n}}"
    citations = [given.get("citation"), credit.citation()]
    return {
        "name": name,
        "version": version,
        "description": "\n\n".join(filter(None, paragraphs)),
        "citation": "\n\n".join(filter(None, citations)) or own_citation,
        "redistributionInfo": {
            "license": given.get("license") or credit.license or UNKNOWN_LICENCE
        },
        "location": {"urls": [homepage] if homepage else []},
        "fileFormat": built["fileFormat"],
        "supervisedKeys": built["supervisedKeys"],
        "splits": [
            {k: v for k, v in split.items() if k != "filepathTemplate"} for split in built["splits"]
        ],
    }
