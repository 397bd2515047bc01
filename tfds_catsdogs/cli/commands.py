"""What each command does and prints."""

import argparse
import json
import logging
import os
import pathlib
import sys
import tempfile
from typing import cast

import tensorflow_datasets as tfds
from PIL import PngImagePlugin

from tfds_catsdogs import preparing
from tfds_catsdogs.base import heartbeat
from tfds_catsdogs.base.choices import choice
from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.base.files import size_of, writable
from tfds_catsdogs.base.messages import (
    counted,
    logger,
    notice,
    printable,
    size_text,
    summary_logger,
)
from tfds_catsdogs.build.builder import LocalBuilder
from tfds_catsdogs.catalog.publishing import check_request, publish
from tfds_catsdogs.cli import outputs, verifying
from tfds_catsdogs.cli.flags import build_options, source_of
from tfds_catsdogs.cli.spelling import Flags
from tfds_catsdogs.comparing import diff
from tfds_catsdogs.downloads import download_cache
from tfds_catsdogs.downloads.addresses import checked_address
from tfds_catsdogs.downloads.downloading import download
from tfds_catsdogs.export import exporting
from tfds_catsdogs.export.destination import clear_killed_exports
from tfds_catsdogs.model import changes
from tfds_catsdogs.model.config import BuildConfig
from tfds_catsdogs.model.options import BuildOptions, OpenOptions
from tfds_catsdogs.model.samples import source_text
from tfds_catsdogs.records.records_dataset_builder import RecordConfig
from tfds_catsdogs.reporting import drawing, terminal
from tfds_catsdogs.reporting.checks import CHECKS, NEED_A_MODEL
from tfds_catsdogs.reporting.drafting import write_draft
from tfds_catsdogs.reporting.findings import findings
from tfds_catsdogs.reporting.models.embedders import embedder_of
from tfds_catsdogs.reporting.readings import readings_of
from tfds_catsdogs.reporting.record_inspection import inspect_records
from tfds_catsdogs.reporting.review.page import report_page
from tfds_catsdogs.reporting.scores import evaluate
from tfds_catsdogs.reporting.showing import Choice, stored_tiles
from tfds_catsdogs.source import several
from tfds_catsdogs.source.own_output import GRID_MARK, starts_with_page_mark
from tfds_catsdogs.store import cleaning, summary
from tfds_catsdogs.store.dataset import StoredDataset
from tfds_catsdogs.store.directory import INFO_FILE, directories_in, read_json
from tfds_catsdogs.store.locations import data_root


def run(arguments: argparse.Namespace) -> int:
    if not sys.stderr.isatty():
        tfds.disable_progress_bar()
    heartbeat.doing("Working")
    levels = logger.level, summary_logger.level
    summary_logger.setLevel(logging.WARNING)
    if arguments.quiet:
        logger.setLevel(logging.ERROR)
    try:
        return _COMMANDS[arguments.command](arguments) or 0
    finally:
        logger.setLevel(levels[0])
        summary_logger.setLevel(levels[1])


def _say(*lines: str) -> None:
    print("\n".join(map(printable, lines)))


def _open(arguments: argparse.Namespace, options: OpenOptions | None = None) -> StoredDataset:
    heartbeat.doing("Preparing the dataset")
    stored = preparing.open_dataset(
        source_of(arguments.source), options or build_options(arguments)
    )
    heartbeat.doing("Working")
    return stored


def _mention_losses(stored: StoredDataset) -> None:
    notes = [f"Note: {note}" for note in stored.manifest.notes]
    notice("\n".join([*summary.file_lines(stored.outcomes()), *notes]))


def _build(arguments: argparse.Namespace) -> None:
    print(summary.build_summary(_open(arguments), Flags(arguments)))


def _inspect(arguments: argparse.Namespace) -> None:
    source, options = source_of(arguments.source), build_options(arguments)
    chosen = Choice(arguments.classes, arguments.files, max(1, arguments.count))
    is_filtered = arguments.split or chosen != Choice([], [])
    builder, as_flags = _builder_for(source, options), Flags(arguments)
    if builder:
        _say(*map(as_flags, readings_of(builder)))
    if builder and not is_filtered and _reads_plain_records(builder.builder_config):
        inspection = inspect_records(builder.builder_config)
        _say(*map(as_flags, inspection.lines))
        name, tiles = builder.builder_config.name, inspection.tiles
    else:
        stored = _open(arguments)
        print(summary.build_summary(stored, as_flags))
        name, tiles = stored.name.rpartition("/")[2], stored_tiles(stored, arguments.split, chosen)
    if tiles:
        default = f"{name.rpartition('-')[0] or name}-grid.png"
        if isinstance(source, str) and pathlib.Path.cwd().is_relative_to(os.path.abspath(source)):
            default = os.path.join(tempfile.mkdtemp(), default)  # A source is never changed.
        path = writable(arguments.output or default, outputs.is_grid)
        note = PngImagePlugin.PngInfo()
        note.add_text("Comment", GRID_MARK)
        drawing.grid(tiles).save(path, "PNG", pnginfo=note)
        _say(f"Image grid: {path}")


def _builder_for(source: str | list[str] | None, options: OpenOptions) -> LocalBuilder | None:
    """None for a built dataset, and for a source that is gone."""
    if not source or preparing.is_built(source, options["data_dir"]):
        return None
    building = {name: value for name, value in options.items() if name != "data_dir"}
    builders = preparing.candidates(source, options["data_dir"], cast(BuildOptions, building))
    listing = preparing.listing_for(builders[0])
    return preparing.surest(builders, listing) if listing else None


def _reads_plain_records(config: BuildConfig) -> bool:
    """Then they can be described without a build, even if no layout fits."""
    is_changed = config.fixes or config.based_on or several.named_parts(config.source or "")
    return isinstance(config, RecordConfig) and not is_changed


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
    kind = exporting.checked_format(arguments.format, target)
    options = build_options(arguments)
    job = exporting.job_for(
        source_of(arguments.source),
        kind,
        arguments.split,
        arguments.label_mode,
        arguments.raw,
        options,
    )
    _mention_losses(job.stored)
    code = exporting.write(job, kind, target)
    count = sum(map(job.stored.count, job.splits))
    _say(f"Wrote {counted(count, 'image')} to {target}." + " Read them with:" * bool(code))
    if code:
        print(f"\n{code}", end="")


def _report(arguments: argparse.Namespace) -> int:
    kinds = [kind.replace("-", "_") for group in arguments.fail_on for kind in group.split(",")]
    for kind in kinds:
        choice("--fail-on", kind, CHECKS)
    page = arguments.html and writable(arguments.html, starts_with_page_mark)
    data = arguments.json not in (None, "-") and writable(arguments.json, outputs.is_report)
    embedder = embedder_of(arguments.model) if arguments.model else None
    stored = _open(arguments)
    heartbeat.doing("Searching for duplicates and other problems")
    report, as_flags = findings(stored, embedder), Flags(arguments)
    print(
        json.dumps(report, indent=2)
        if arguments.json == "-"
        else terminal.summary(report, stored.manifest, as_flags)
    )
    if data:
        data.write_text(json.dumps(report, indent=2), newline="\n")
        notice(f"Data: {data}")
    if page:
        page.write_text(report_page(stored, report, as_flags), "utf-8")
        notice(f"Page: {page}")
    if arguments.draft_fixes:
        notice(f"Fixes: {write_draft(stored, report, arguments.draft_fixes, as_flags)}")
    for gap in report["not_checked"]:
        if gap["check"] in kinds and not gap["ran"] and gap["check"] in NEED_A_MODEL:
            raise DatasetError(f"--fail-on {gap['check']} was not checked: {gap['reason']}.")
    if failed := [kind for kind in kinds if CHECKS[kind].has_found(report)]:
        notice(f"Failed on: {', '.join(failed)}")
    return int(bool(failed))


def _evaluate(arguments: argparse.Namespace) -> None:
    if not arguments.predictions and len(arguments.source) < 2:
        raise DatasetError("Say what to score: tfds-catsdogs evaluate SOURCE PREDICTIONS.")
    predictions = arguments.predictions or arguments.source.pop()
    page = arguments.html and writable(arguments.html, starts_with_page_mark)
    data = arguments.json not in (None, "-") and writable(arguments.json, outputs.is_scores)
    scores = evaluate(
        _open(arguments).builder,
        predictions,
        arguments.split,
        min_score=arguments.min_score,
        annotations=arguments.annotations,
        find_leaks=arguments.find_leaks,
        void_classes=arguments.void_classes,
    )
    print(json.dumps(scores, indent=2) if arguments.json == "-" else scores)
    if data:
        data.write_text(json.dumps(scores, indent=2), newline="\n")
        notice(f"Data: {data}")
    if page:
        notice(f"Page: {scores.save_html(page)}")
    if arguments.draft_fixes:
        scores.draft_fixes(arguments.draft_fixes)


def _diff(arguments: argparse.Namespace) -> None:
    if not arguments.source:
        raise DatasetError("Say what to compare: tfds-catsdogs diff OLD NEW.")
    old = arguments.source.pop(0) if arguments.source[1:] else None
    found = diff(old, source_of(arguments.source), **build_options(arguments))
    if arguments.json:
        print(json.dumps(found, indent=2))
    else:
        _say(*changes.lines(found))
        if not any(found.values()):
            _say("Storage options, such as the image size, are not compared.")


def _publish(arguments: argparse.Namespace) -> None:
    about = {
        key: vars(arguments)[key]
        for key in ("description", "homepage", "license", "citation", "creator")
    }
    name, catalog, version = arguments.name, arguments.catalog, arguments.version
    check_request(name, catalog, version, arguments.public_url)
    stored = _open(arguments)
    folder = publish(
        stored.builder, name, catalog, version, **about, public_url=arguments.public_url
    )
    _mention_losses(stored)
    _say(f"Page: {folder / 'index.html'}")


def _download(arguments: argparse.Namespace) -> None:
    name, _, version = arguments.dataset.partition(":")
    address, root = checked_address(arguments.catalog), data_root(arguments.data_dir)
    _say(os.fspath(download(address, name, version or None, root, repair=True)))


def _verify(arguments: argparse.Namespace) -> int:
    results, remedy = verifying.problems_by_name(arguments.target, data_root(arguments.data_dir))
    for name, problems in results.items():
        _say(f"{name}: {'DAMAGED' if problems else 'intact'}", *(f"  {p}" for p in problems))
    if damaged := any(results.values()):
        notice(remedy)
    return int(damaged)


def _list(arguments: argparse.Namespace) -> None:
    root = data_root(arguments.data_dir)
    built = [
        (directory, manifest)
        for directory in directories_in(root)
        if (manifest := directory.manifest())
    ]
    downloaded = download_cache.downloads_in(root)
    if not built and not downloaded:
        _say(f"Nothing is built in {root}. Start with `tfds-catsdogs build SOURCE`.")
    for directory, manifest in built:
        origin = directory.origin()
        source = source_text(origin.request.source) if origin else "unknown"
        splits = ", ".join(f"{split} {part.examples:,}" for split, part in manifest.splits.items())
        _say(
            f"{directory.name}: {manifest.task}; {splits}; "
            f"{size_text(sum(manifest.files.values()))}",
            f"  source: {'the bundled sample' if origin and origin.request.is_sample else source}",
            f"  {summary.load_call(directory)}",
        )
    for one in downloaded:
        name = f"{one.folder.parent.name}:{one.folder.name}"
        info = read_json(tfds.core.Path(one.folder, INFO_FILE)) or {}
        function = summary.load_function(info.get("fileFormat"))
        _say(
            f"{name}: downloaded; {size_text(sum(map(size_of, one.folder.iterdir())))}",
            f"  source: {one.url}",
            f"  {function}({name!r}, data_dir={os.fspath(one.folder.parent.parent)!r})",
        )


def _clean(arguments: argparse.Namespace) -> None:
    root = data_root(arguments.data_dir)
    downloaded = download_cache.downloads_in(root)
    if arguments.all:
        builds = directories_in(root)
    else:
        others = [t for t in arguments.target if not any(d.is_meant_by(t) for d in downloaded)]
        builds = cleaning.builds_of(others, root)
        downloaded = [one for one in downloaded if any(map(one.is_meant_by, arguments.target))]
    clear_killed_exports()
    download_cache.clear_killed_downloads(root)
    freed = cleaning.remove_spare_files(root)
    for directory in builds:
        directory.remove()
        _say(f"Removed {directory.name}.")
    for one in downloaded:
        one.remove()
        _say(f"Removed the download of {one.url}.")
    _say(f"Cleared leftovers, and {size_text(freed)} of caches.")
    if (
        not builds
        and not downloaded
        and (directories_in(root) or download_cache.downloads_in(root))
    ):
        _say("Built datasets were kept. Name one, or its source, or pass --all to remove them.")


_COMMANDS = {
    "build": _build,
    "inspect": _inspect,
    "export": _export,
    "report": _report,
    "evaluate": _evaluate,
    "diff": _diff,
    "publish": _publish,
    "download": _download,
    "verify": _verify,
    "list": _list,
    "clean": _clean,
}
