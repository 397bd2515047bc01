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


def _describe(flag: argparse.Action, text: str, names: _Registered) -> None:
    """From Python 3.14, `add_argument` fills in its help at once, which would import `names`."""
    vars(flag).update(help=text, names=names)


_MANY: dict[str, Any] = {"nargs": "+", "action": "extend"}
_SWITCH = {"action": "store_const", "const": True}
_EITHER: dict[str, Any] = {"action": argparse.BooleanOptionalAction}

BUILD_FLAGS: dict[str, list[tuple[str, str, dict[str, Any]]]] = {
    "build options": [
        (
            "class-names",
            "the classes to use, in the order of their ids",
            {**_MANY, "metavar": "NAME"},
        ),
        (
            "splits",
            "how to split a source that has no splits; default: train=0.8,test=0.2",
            {**_MANY, "metavar": "NAME=SHARE"},
        ),
        ("split-seed", "the seed that decides which images go into which split", {"type": int}),
        ("resplit", "merge the source's own splits, and split the images again", _SWITCH),
        ("folds", "divide train into this many cross-validation folds", {"type": int}),
        (
            "fixes",
            "a YAML file of corrections, such as `report --draft-fixes` writes",
            {"metavar": "FILE"},
        ),
        (
            "based-on",
            "keep the splits and class ids of this earlier build or published version",
            {"metavar": "DATASET"},
        ),
        (
            "new-images",
            "with --based-on: 'split' (default) divides new images among the splits; "
            "'train' puts them all into train",
            {},
        ),
        ("seed", "the same as --split-seed", {"type": int}),
        (
            "image-size",
            "store the images resized, without keeping the aspect ratio: 128, 96x128 or 96 "
            "128 (height first)",
            {**_MANY, "metavar": "N"},
        ),
        ("color-mode", "store the images as 'rgb' (default) or 'grayscale'", {}),
        (
            "storage",
            "'encoded' (default) stores compressed images; 'raw' stores pixels, and needs "
            "--image-size",
            {},
        ),
        (
            "on-error",
            "'skip' (default) leaves out a bad file and lists it; 'raise' stops the build",
            {},
        ),
        (
            "duplicates",
            "'keep' (default) keeps duplicates; 'group' puts duplicates and related images "
            "into one split; 'drop' also keeps only one of each set of duplicates; "
            "'drop_leaks' removes duplicates of validation and test images from train",
            {},
        ),
        (
            "group-by",
            "a regular expression; files whose names give the same match stay in one split",
            {"metavar": "PATTERN"},
        ),
        ("fast-decode", "decode large JPEGs at a smaller scale when resizing", _EITHER),
        (
            "value-range",
            "the pixel values of black and white in data that is not 8-bit, such as -1 1; "
            "'per_image' scales each image by its own range",
            {**_MANY, "metavar": "V"},
        ),
        (
            "limits",
            "override the safety limits on a source, such as max_pixels=5e8",
            {**_MANY, "metavar": "NAME=VALUE"},
        ),
        (
            "encoding",
            "the encoding of text files and file names that are not Unicode, such as gbk",
            {},
        ),
        (
            "file-format",
            "store the dataset as 'tfrecord' (default), 'array_record' or 'parquet'",
            {},
        ),
        ("num-shards", "the number of files to store each split in", {"type": int}),
        ("overwrite", "rebuild even if nothing has changed", _SWITCH),
        (
            "beam-options",
            "build with Apache Beam, with these options: runner=...,name=value",
            {"metavar": "OPTIONS"},
        ),
    ],
    "class folders, label tables and masks": [
        (
            "labels",
            "where the labels are: 'folders', 'names' (of the files), 'csv' (any table in "
            "the source), or the path of a table; default: detected",
            {},
        ),
        (
            "label-column",
            "the table column that holds the labels, or the folder of masks to use",
            {},
        ),
    ],
    "annotated sources": [
        (
            "task",
            "the task to build for, such as detection or instance_segmentation; default: detected",
            {},
        ),
        (
            "label-from",
            "make a classification dataset from boxes: 'largest_object' labels each image "
            "by its largest object; 'object_crops' makes one image of each object",
            {},
        ),
        (
            "annotation-frame",
            "whether annotations refer to the 'upright' or the 'stored' pixels of an image "
            "with an EXIF rotation; or to its 'declared' or 'actual' size, if those differ",
            {},
        ),
    ],
    "TFRecords": [
        ("image-key", "the feature key that holds the image; default: detected", {}),
        (
            "label-key",
            "the feature key that holds the label, or '' for no labels; default: detected",
            {},
        ),
        (
            "shape",
            "the height, width and channels of raw pixels, such as 28x28x3",
            {**_MANY, "metavar": "N"},
        ),
        ("dtype", "the data type of raw pixels, such as float32", {}),
        ("channels-first", "whether raw pixels are stored as (channels, height, width)", _EITHER),
        ("channel-order", "'rgb' (default), or 'bgr' if OpenCV wrote the pixels", {}),
        ("salvage", "keep the intact records of a damaged file", _SWITCH),
    ],
}


def _add_outputs(command: argparse.ArgumentParser, fixes: str) -> None:
    command.add_argument(
        "--json",
        nargs="?",
        const="-",
        metavar="FILE",
        help="write the result as JSON to FILE, or without FILE to standard output",
    )
    command.add_argument(
        "--html",
        "-o",
        "--output",
        metavar="FILE",
        help="write the result as a self-contained HTML page",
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
        description="Turns image folders, annotation files and TFRecords into TensorFlow Datasets "
        "(TFDS) datasets, and checks them. Start with `tfds-catsdogs inspect FOLDER`.",
    )
    commands = main.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        sub = commands.add_parser(name, help=summary, description=summary)
        sub.set_defaults(parser=sub)
        sub.add_argument(
            "-q", "--quiet", action="store_true", help="hide notices and progress bars"
        )
        sub.add_argument(
            "--data-dir",
            "--data_dir",
            help="where built datasets are stored; default: TFDS's data directory, usually "
            "~/tensorflow_datasets",
        )
        return sub

    def with_source(name: str, summary: str) -> argparse.ArgumentParser:
        sub = command(name, summary)
        sub.add_argument(
            "source",
            nargs="*",
            help="folders, archives, TFRecord files, or the name of a built dataset; default: "
            "the bundled sample",
        )
        for title, flags in BUILD_FLAGS.items():
            group = sub.add_argument_group(title)
            for flag, explanation, details in flags:
                group.add_argument(f"--{flag}", help=explanation, **details)
            if title == "annotated sources":
                # `export` needs --format for what it writes.
                spellings = ["--source-format"] + ["--format"] * (name != "export")
                group.add_argument(
                    *spellings,
                    help="the source's annotation format, such as coco or yolo; default: detected",
                )
        return sub

    with_source("build", "Build a TFDS dataset from a source, unless it is up to date.")
    inspect = with_source(
        "inspect", "Show how a source is read, and draw a grid of labelled images."
    )
    inspect.add_argument(
        "-o",
        "--output",
        "--out",
        metavar="PNG",
        help="where to save the grid; default: <name>-grid.png",
    )
    inspect.add_argument("--split", help="draw only this split")
    inspect.add_argument(
        "--classes", "--class", default=[], help="draw only images of these classes", **_MANY
    )
    inspect.add_argument(
        "--files",
        "--file",
        default=[],
        help="draw only these files, or patterns such as 'cat/1*'",
        **_MANY,
    )
    inspect.add_argument(
        "--count", type=int, default=12, help="the largest number of images to draw; default: 12"
    )

    export = with_source("export", "Write a dataset out in another format.")
    export.add_argument(
        "-o",
        "--output",
        "--out",
        metavar="PATH",
        help="the new file or folder to write; you can also give it after the source",
    )
    _describe(
        export.add_argument("--format"),
        "the format to write: %(names)s; default: chosen by the output's name",
        _Registered("tfds_catsdogs.export", "FORMATS"),
    )
    export.add_argument(
        "--split",
        action="append",
        help="a split to export; repeat the flag for several; default: all splits",
    )
    export.add_argument(
        "--raw",
        action="store_true",
        help="for tfrecord, write raw pixels instead of encoded images",
    )
    export.add_argument(
        "--label-mode",
        default="auto",
        help="for npz, the form of the labels, such as int, categorical or boxes",
    )

    report = with_source("report", "Find duplicates, leaks, label conflicts and poor images.")
    _add_outputs(report, "write suggested corrections to a file for --fixes")
    report.add_argument(
        "--model",
        help="also find wrong labels and outliers with this embedding model: dinov2-small, "
        "or a model's folder",
    )
    _describe(
        report.add_argument("--fail-on", default=[], metavar="KIND", **_MANY),
        "exit with status 1 if any of these checks finds something: %(names)s",
        _Registered("tfds_catsdogs.reporting.checks", "CHECKS"),
    )

    evaluate = with_source(
        "evaluate",
        "Score saved predictions, with confidence intervals, and again without the "
        "images that leaked from train.",
    )
    evaluate.add_argument(
        "-p",
        "--predictions",
        metavar="FILE",
        help="a COCO results file or a CSV file; you can also give it after the source",
    )
    evaluate.add_argument(
        "--annotations",
        metavar="FILE",
        help="the COCO annotation file that defines the ids in COCO results",
    )
    evaluate.add_argument(
        "--split", help="the split to score; default: the one that the predictions are for"
    )
    evaluate.add_argument(
        "--min-score",
        type=float,
        help="the confidence at which an object, or a label in a multi-label task, counts as "
        "predicted; default: 0.5",
    )
    evaluate.add_argument(
        "--void-classes", metavar="NAME", help="classes to ignore when scoring masks", **_MANY
    )
    evaluate.add_argument(
        "--find-leaks",
        default=True,
        help="search train for duplicates of the scored images; default: on",
        **_EITHER,
    )
    _add_outputs(evaluate, "add the model's confident mistakes to a fixes file, as comments")

    diff = with_source(
        "diff",
        "List what changed between two datasets (OLD NEW), or in one source since its "
        "previous build.",
    )
    diff.add_argument("--json", action="store_true", help="print the changes as JSON")

    publish = with_source(
        "publish",
        "Copy a dataset into a catalog: a folder of versioned datasets that plain TFDS can load.",
    )
    publish.add_argument("--name", required=True, help="the name in the catalog, such as my_pets")
    publish.add_argument(
        "--catalog",
        required=True,
        help="a folder, or an object store location such as s3://bucket/datasets",
    )
    publish.add_argument(
        "--public-url", metavar="URL", help="the URL at which others reach the catalog"
    )
    publish.add_argument("--version", help="such as 1.0.0; default: the next version")
    publish.add_argument("--description", help="the text for the dataset's page")
    publish.add_argument("--homepage", help="the URL of the dataset's home page")
    publish.add_argument("--citation", help="a BibTeX entry")
    publish.add_argument("--creator", help="who made the dataset")
    publish.add_argument("--license", "--licence", help="the dataset's licence, such as MIT")

    download = command(
        "download", "Download a dataset from a remote catalog, and verify its checksums."
    )
    download.add_argument(
        "catalog", help="the catalog's URL, such as https://example.org/datasets/ or s3://bucket"
    )
    download.add_argument(
        "dataset",
        metavar="NAME[:VERSION]",
        help="the dataset to download; default: its newest version",
    )

    verify = command("verify", "Check the checksums of a catalog, or of builds and downloads.")
    verify.add_argument(
        "target",
        nargs="?",
        help="a catalog or a folder in one; a built dataset's name, folder or source; or the URL "
        "of a download; default: all builds and downloads",
    )
    command("list", "List the built and downloaded datasets, and how to load each.")
    clean = command(
        "clean", "Delete caches and temporary files, and any built datasets that you name."
    )
    clean.add_argument(
        "target",
        nargs="*",
        help="a dataset to delete: its name, its source, or the URL that it was downloaded from",
    )
    clean.add_argument(
        "--all", action="store_true", help="delete every build and download of tfds-catsdogs"
    )
    return main
