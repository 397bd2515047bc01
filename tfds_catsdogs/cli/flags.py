"""Turns parsed flags into the library's options."""

import argparse
import json
import re
from typing import cast

from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.cli.arguments import BUILD_FLAGS
from tfds_catsdogs.model.options import OpenOptions


def build_options(arguments: argparse.Namespace) -> OpenOptions:
    keys = [flag.replace("-", "_") for flags in BUILD_FLAGS.values() for flag, _, _ in flags]
    given = {key: vars(arguments)[key] for key in keys} | {"format": arguments.source_format}
    options = {key: value for key, value in given.items() if value is not None}
    for key in options.keys() & {"image_size", "shape", "value_range"}:
        options[key] = ",".join(options[key])
    if options.get("image_size", "").isdigit():
        options["image_size"] = [int(options["image_size"])] * 2
    if len(options.get("class_names", ())) == 1:
        options["class_names"] = options["class_names"][0].split(",")
    for key in options.keys() & {"splits", "limits"}:
        options[key] = _mapping(key, ",".join(options[key]))
    if "beam_options" in options:
        options["beam_options"] = re.split(r"[,\s]+", options["beam_options"].strip())
    return cast(OpenOptions, {**options, "data_dir": arguments.data_dir})


def _mapping(flag: str, text: str) -> dict[str, float]:
    try:
        if text.startswith("{"):
            return json.loads(text)
        pairs = (re.split("[=:]", part) for part in text.split(","))
        return {name.strip(): float(value) for name, value in pairs}
    except ValueError:
        raise DatasetError(f"--{flag} {text} is not valid. Give name=number,name=number.") from None


def source_of(given: list[str]) -> str | list[str] | None:
    return given[0] if len(given) == 1 else given or None
