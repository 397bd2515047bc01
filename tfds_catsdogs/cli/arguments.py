"""The command line's grammar. It imports nothing heavy, so that `--help` is quick."""

import argparse
import importlib
from typing import Any


class _Registered:
    """The names in a registry, which is imported only if some help shows them."""

    def __init__(self, module: str, registry: str) -> None:
        self._module, self._registry = module, registry

    def __str__(self) -> str:
        return ", ".join(vars(importlib.import_module(self._module))[self._registry])


_MANY: dict[str, Any] = {"nargs": "+", "action": "extend"}
_SWITCH = {"action": "store_const", "const": True}
_EITHER: dict[str, Any] = {"action": argparse.BooleanOptionalAction}

BUILD_FLAGS: dict[str, list[tuple[str, str, dict[str, Any]]]] = {
    "build options": [
        ("class-names", "which classes, in which order", {**_MANY, "metavar": "NAME"}),
        (
            "splits",
            "for a source without splits: train=0.8,test=0.2",
            {**_MANY, "metavar": "NAME=SHARE"},
        ),
        ("split-seed", "the seed of a split that the build makes", {"type": int}),
        ("resplit", "pool the source's own splits, and split again", _SWITCH),
        ("folds", "divide train into this many folds", {"type": int}),
        ("fixes", "a YAML file with exclude, relabel, rename, move or keep", {"metavar": "FILE"}),
        ("based-on", "keep this build's or entry's splits and ids", {"metavar": "DATASET"}),
        ("new-images", "with --based-on: split, or train to hold none of them out", {}),
        ("seed", "the same as --split-seed", {"type": int}),
        (
            "image-size",
            "store resized: 128, 96x128 or 96 128 (height first)",
            {**_MANY, "metavar": "N"},
        ),
        ("color-mode", "rgb or grayscale", {}),
        ("storage", "encoded or raw", {}),
        ("on-error", "skip or raise", {}),
        ("duplicates", "keep, group, drop or drop_leaks", {}),
        ("group-by", "keep names with the same match on one side", {"metavar": "PATTERN"}),
        ("fast-decode", "decode large JPEGs at a smaller scale when resizing", _EITHER),
        ("value-range", "black and white, such as -1 1; or per_image", {**_MANY, "metavar": "V"}),
        ("limits", "such as max_pixels=5e8", {**_MANY, "metavar": "NAME=VALUE"}),
        ("encoding", "of text and file names that are not Unicode, such as gbk", {}),
        ("file-format", "tfrecord, array_record or parquet", {}),
        ("num-shards", "files for each split", {"type": int}),
        ("overwrite", "rebuild even if nothing has changed", _SWITCH),
        ("beam-options", "build with Beam: runner=...,name=value", {"metavar": "OPTIONS"}),
    ],
    "class folders": [
        ("labels", "where they are: folders, names, csv, or the path of a table", {}),
        ("label-column", "a table's column of labels, or the folder of masks", {}),
    ],
    "annotated sources": [
        ("task", "such as detection or instance_segmentation", {}),
        ("label-from", "largest_object or object_crops", {}),
        ("annotation-frame", "under EXIF rotation: upright or stored", {}),
    ],
    "TFRecords": [
        ("image-key", "the key of the images", {}),
        ("label-key", "the key of the labels; '' for none", {}),
        ("shape", "of raw pixels: 28x28x3", {**_MANY, "metavar": "N"}),
        ("dtype", "of raw bytes, such as float32", {}),
        ("channels-first", "whether raw pixels are stored plane by plane", _EITHER),
        ("channel-order", "rgb or bgr", {}),
        ("salvage", "keep the intact records of a damaged file", _SWITCH),
    ],
}


def _add_outputs(command: argparse.ArgumentParser, fixes: str) -> None:
    command.add_argument(
        "--json",
        nargs="?",
        const="-",
        metavar="FILE",
        help="write the data; alone, to standard output",
    )
    command.add_argument(
        "--html", "-o", "--output", metavar="FILE", help="write a self-contained page"
    )
    command.add_argument(
        "--draft-fixes",
        nargs="?",
        const="fixes.yaml",
        metavar="FILE",
        help=f"{fixes}; default: fixes.yaml",
    )


def parser() -> argparse.ArgumentParser:
    main = argparse.ArgumentParser(
        prog="tfds-catsdogs",
        description="Turns class folders, Roboflow exports and TFRecords into TFDS datasets.",
    )
    commands = main.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        sub = commands.add_parser(name, help=summary, description=summary)
        sub.set_defaults(parser=sub)
        sub.add_argument("-q", "--quiet", action="store_true", help="no notices or progress bars")
        sub.add_argument("--data-dir", "--data_dir", help="default: TFDS's own directory")
        return sub

    def with_source(name: str, summary: str) -> argparse.ArgumentParser:
        sub = command(name, summary)
        sub.add_argument(
            "source",
            nargs="*",
            help="folders, archives, record files or a built dataset's name; default: the sample",
        )
        for title, flags in BUILD_FLAGS.items():
            group = sub.add_argument_group(title)
            for flag, explanation, details in flags:
                group.add_argument(f"--{flag}", help=explanation, **details)
            if title == "annotated sources":
                # `export` needs --format for what it writes.
                spellings = ["--source-format"] + ["--format"] * (name != "export")
                group.add_argument(*spellings, help="such as coco or yolo; default: recognised")
        return sub

    with_source("build", "Build a dataset, unless it is up to date.")
    inspect = with_source("inspect", "Show a summary, and draw a grid of labelled images.")
    inspect.add_argument("-o", "--output", "--out", metavar="PNG", help="default: <name>-grid.png")
    inspect.add_argument("--split", help="draw only this split")
    inspect.add_argument("--classes", "--class", default=[], help="only these", **_MANY)
    inspect.add_argument("--files", "--file", default=[], help="only these, or patterns", **_MANY)
    inspect.add_argument("--count", type=int, default=12, help="the most images to draw")

    export = with_source("export", "Write a dataset out in another format.")
    export.add_argument(
        "-o",
        "--output",
        "--out",
        metavar="PATH",
        help="a new file or folder; or give it after the source",
    )
    kind = export.add_argument("--format", help="%(names)s; default: by the output's name")
    vars(kind)["names"] = _Registered("tfds_catsdogs.export", "FORMATS")
    export.add_argument("--split", action="append", help="default: all")
    export.add_argument("--raw", action="store_true", help="TFRecords hold raw pixels, not JPEG")
    export.add_argument("--label-mode", default="auto", help="for npz, as in keras_dataset")

    report = with_source("report", "Find duplicates, leaks, label conflicts and poor images.")
    _add_outputs(report, "write a file for --fixes")
    report.add_argument(
        "--model", help="dinov2-small, or a folder: finds wrong labels and outliers"
    )
    fail_on = report.add_argument(
        "--fail-on",
        nargs="+",
        action="extend",
        default=[],
        metavar="KIND",
        help="exit with 1 on any of: %(names)s",
    )
    vars(fail_on)["names"] = _Registered("tfds_catsdogs.reporting.checks", "CHECKS")

    evaluate = with_source("evaluate", "Score saved predictions, with intervals and without leaks.")
    evaluate.add_argument(
        "-p",
        "--predictions",
        metavar="FILE",
        help="COCO results or a CSV; or give it after the source",
    )
    evaluate.add_argument(
        "--annotations", metavar="FILE", help="the COCO file that results refer to"
    )
    evaluate.add_argument("--split", help="default: the one that the predictions are for")
    evaluate.add_argument("--min-score", type=float, help="for objects and tags; default: 0.5")
    evaluate.add_argument("--void-classes", metavar="NAME", help="not scored in masks", **_MANY)
    evaluate.add_argument("--find-leaks", default=True, help="search for duplicates", **_EITHER)
    _add_outputs(evaluate, "add confident mistakes to a fixes file, as comments")

    diff = with_source("diff", "List what changed from OLD to NEW; with one, since its last build.")
    diff.add_argument("--json", action="store_true", help="print the data")

    publish = with_source("publish", "Put a dataset into a catalog that stock TFDS opens.")
    publish.add_argument("--name", required=True)
    publish.add_argument(
        "--catalog", required=True, help="a folder, or such as s3://bucket/datasets"
    )
    publish.add_argument("--public-url", metavar="URL", help="where others reach the catalog")
    for option in ("version", "description", "homepage", "citation", "creator"):
        publish.add_argument(f"--{option}")
    publish.add_argument("--license", "--licence")

    download = command("download", "Download a dataset from a catalog's address, and check it.")
    download.add_argument("catalog", help="such as https://example.org/datasets/ or s3://bucket")
    download.add_argument("dataset", metavar="NAME[:VERSION]", help="default: the newest version")

    verify = command("verify", "Check the checksums of a catalog, or of builds and downloads.")
    verify.add_argument(
        "target",
        nargs="?",
        help="a catalog or part of one; a build, by name, folder or source; a download, by its "
        "address; default: all builds and downloads",
    )
    command("list", "List the built and downloaded datasets, and how to load each.")
    clean = command(
        "clean", "Delete caches, remembered facts and leftovers, and any builds that you name."
    )
    clean.add_argument(
        "target", nargs="*", help="a built dataset's name or source, or a download's address"
    )
    clean.add_argument(
        "--all", action="store_true", help="delete every build and download of tfds-catsdogs"
    )
    return main
