"""What each command does and prints."""

import argparse
import json
import os
import pathlib
import sys
import tempfile
from typing import Any

import tensorflow_datasets as tfds
from PIL import PngImagePlugin

from tfds_catsdogs import cleaning, preparing
from tfds_catsdogs.adapter import exporting
from tfds_catsdogs.catalog import checksums
from tfds_catsdogs.catalog.publishing import publish
from tfds_catsdogs.cli.arguments import FAILURE_KINDS
from tfds_catsdogs.cli.flags import build_options, source_of
from tfds_catsdogs.core import freshness, messages, summary
from tfds_catsdogs.core.errors import DatasetError, SourceNotFoundError
from tfds_catsdogs.core.listing import source_text
from tfds_catsdogs.core.locations import data_root
from tfds_catsdogs.core.messages import counted, notice, printable, size_text
from tfds_catsdogs.core.options import checked_size, checked_source, choice
from tfds_catsdogs.core.store import Store, stores_in
from tfds_catsdogs.core.stored import Stored
from tfds_catsdogs.records.options import RecordConfig
from tfds_catsdogs.records.records_dataset_builder import TfrecordLocal
from tfds_catsdogs.reporting import drawing, terminal
from tfds_catsdogs.reporting.findings import findings
from tfds_catsdogs.reporting.page import report_page
from tfds_catsdogs.reporting.record_inspection import inspect_records
from tfds_catsdogs.reporting.templating import MARK

_PNG_MARK = "drawn by tfds-catsdogs"
_JSON_MARK = '{\n  "name": '


def run(arguments: argparse.Namespace) -> int:
    if not sys.stderr.isatty():
        tfds.disable_progress_bar()
    messages.announce_builds = False
    try:
        return _COMMANDS[arguments.command](arguments) or 0
    finally:
        messages.announce_builds = True


def _say(*lines: str) -> None:
    print("\n".join(map(printable, lines)))


def _open(arguments: argparse.Namespace, options: dict[str, Any] | None = None) -> Stored:
    options = build_options(arguments) if options is None else options
    return preparing.open_dataset(
        source_of(arguments.source), {**options, "data_dir": arguments.data_dir}
    )


def _describe(stored: Stored) -> None:
    if stored.info.config_name:
        print(summary.build_summary(Store(stored.folder.parent)))
    else:
        _say(*summary.describe(stored.name, stored.manifest, stored.files()))


def _mention_losses(stored: Stored) -> None:
    notice(
        "\n".join(
            [*summary.file_lines(stored.files()), *(f"Note: {n}" for n in stored.manifest["notes"])]
        )
    )


def _writable(name: str, mark: str) -> pathlib.Path:
    """Our own earlier output may be replaced; nothing else is."""
    path = pathlib.Path(name)
    if path.exists():
        with path.open("rb") as file:
            start = file.read(256)
        if start and mark.encode() not in start:
            raise DatasetError(f"{path} exists and is not ours to overwrite. Choose another name.")
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def _build(arguments: argparse.Namespace) -> None:
    _describe(_open(arguments))


def _inspect(arguments: argparse.Namespace) -> None:
    source, options = source_of(arguments.source), build_options(arguments)
    if source and _are_records(source, arguments.data_dir, options):
        config = RecordConfig.of({**options, "source": source})
        inspection = inspect_records(config)
        _say(*inspection.lines)
        name, tiles = config.name, inspection.tiles
    else:
        stored = _open(arguments)
        _describe(stored)
        name, tiles = stored.name.rpartition("/")[2], drawing.sample_tiles(stored)
    if tiles:
        default = f"{name.rpartition('-')[0] or name}-grid.png"
        if isinstance(source, str) and pathlib.Path.cwd().is_relative_to(os.path.abspath(source)):
            default = os.path.join(tempfile.mkdtemp(), default)  # A source is never changed.
        path = _writable(arguments.output or default, _PNG_MARK)
        note = PngImagePlugin.PngInfo()
        note.add_text("Comment", _PNG_MARK)
        drawing.grid(tiles).save(path, "PNG", pnginfo=note)
        _say(f"Picture grid: {path}")


def _are_records(source: Any, data_dir: str | None, options: dict[str, Any]) -> bool:
    known = {key: value for key, value in options.items() if key in RecordConfig.option_names()}
    if known != options or (
        isinstance(source, str) and os.path.isfile(os.path.join(source, "features.json"))
    ):
        return False
    known["source"] = checked_source(source)
    try:
        kind, _ = preparing.choose_builder(known["source"], data_root(data_dir), known)
    except SourceNotFoundError:
        return False  # It may be the name of a built dataset.
    return kind is TfrecordLocal


def _export(arguments: argparse.Namespace) -> None:
    if not arguments.output and not arguments.source:
        raise DatasetError("Say where to write: tfds-catsdogs export SOURCE -o OUTPUT.")
    if (
        not arguments.output
        and len(arguments.source) == 1
        and not arguments.source[0].endswith(".npz")
    ):
        raise DatasetError(
            f"Say where to write: tfds-catsdogs export {arguments.source[0]} -o OUTPUT."
        )
    target = pathlib.Path(arguments.output or arguments.source.pop())
    exporting.require_free(target)
    kind = arguments.format or ("npz" if target.suffix == ".npz" else "folders")
    options = build_options(arguments)
    # Arrays are sized as they are read, so they need no build of their own.
    reading = {}
    if kind == "npz" and options.get("storage") != "raw":
        reading = {key: options.pop(key) for key in ("image_size", "color_mode") if key in options}
    stored = _open(arguments, options)
    _mention_losses(stored)
    splits = [stored.checked_split(split) for split in arguments.split or stored.splits]
    code = ""
    if kind == "npz":
        size = checked_size(reading.pop("image_size")) if "image_size" in reading else None
        exporting.export_npz(
            stored, splits, target, size, label_mode=arguments.label_mode, **reading
        )
    elif kind == "folders":
        exporting.export_folders(stored, splits, target)
    else:
        code = exporting.export_tfrecords(stored, splits, target, raw=arguments.raw)
    count = sum(stored.info.splits[split].num_examples for split in splits)
    _say(f"Wrote {counted(count, 'picture')} to {target}." + " Read them with:" * bool(code))
    if code:
        print(f"\n{code}", end="")


def _report(arguments: argparse.Namespace) -> int:
    kinds = [kind.replace("-", "_") for group in arguments.fail_on for kind in group.split(",")]
    for kind in kinds:
        choice("--fail-on", kind, FAILURE_KINDS)
    page = arguments.html and _writable(arguments.html, MARK)
    data = arguments.json not in (None, "-") and _writable(arguments.json, _JSON_MARK)
    stored = _open(arguments)
    report = findings(stored)
    print(json.dumps(report, indent=2) if arguments.json == "-" else terminal.summary(report))
    if data:
        data.write_text(json.dumps(report, indent=2), newline="\n")
        notice(f"Data: {data}")
    if page:
        page.write_text(report_page(stored, report), "utf-8")
        notice(f"Page: {page}")
    if failed := [kind for kind in kinds if report[kind]]:
        notice(f"Failed on: {', '.join(failed)}")
    return int(bool(failed))


def _publish(arguments: argparse.Namespace) -> None:
    about = {
        key: getattr(arguments, key) for key in ("description", "homepage", "license", "citation")
    }
    folder = publish(
        source_of(arguments.source),
        arguments.name,
        arguments.catalog,
        arguments.version,
        data_dir=arguments.data_dir,
        **about,
        **build_options(arguments),
    )
    _mention_losses(Stored(tfds.builder_from_directory(folder)))
    _say(f"Page: {folder / 'index.html'}")


def _verify(arguments: argparse.Namespace) -> int:
    results = checksums.verify(pathlib.Path(arguments.catalog))
    for folder, problems in results.items():
        _say(
            f"{folder.parent.name} {folder.name}: {'DAMAGED' if problems else 'intact'}",
            *(f"  {p}" for p in problems),
        )
    if damaged := any(results.values()):
        notice("Restore the damaged versions from another copy of the catalog.")
    return int(damaged)


def _list(arguments: argparse.Namespace) -> None:
    root = data_root(arguments.data_dir)
    built = [(store, manifest) for store in stores_in(root) if (manifest := store.manifest())]
    if not built:
        _say(f"Nothing is built in {root}. Start with `tfds-catsdogs build SOURCE`.")
    for store, manifest in built:
        origin = store.origin()
        source = source_text(freshness.source_in(origin)) if origin else "unknown"
        splits = ", ".join(
            f"{split} {part['examples']:,}" for split, part in manifest["splits"].items()
        )
        _say(
            f"{store.name}: {manifest['task']}; {splits}; "
            f"{size_text(sum(manifest['files'].values()))}",
            f"  source: {'the bundled sample' if origin and origin['is_sample'] else source}",
            f"  {summary.load_call(store)}",
        )


def _clean(arguments: argparse.Namespace) -> None:
    root = data_root(arguments.data_dir)
    doomed = stores_in(root) if arguments.all else cleaning.builds_of(arguments.target, root)
    freed = cleaning.remove_spare_files(root)
    for store in doomed:
        store.remove()
        _say(f"Removed {store.name}.")
    _say(f"Cleared leftovers, and {size_text(freed)} of disk caches.")
    if not doomed and stores_in(root):
        _say("Built datasets were kept. Name one, or its source, or pass --all to remove them.")


_COMMANDS = {
    "build": _build,
    "inspect": _inspect,
    "export": _export,
    "report": _report,
    "publish": _publish,
    "verify": _verify,
    "list": _list,
    "clean": _clean,
}
