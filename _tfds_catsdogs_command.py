"""Starts the `tfds-catsdogs` command.

Importing `tfds_catsdogs` loads TFDS to register the builders, which `--help` and a mistyped flag
should not wait for. So the arguments are parsed before the package's `__init__` runs.
"""

import importlib.util
import sys


def main() -> int:
    if "tfds_catsdogs" not in sys.modules:
        spec = importlib.util.find_spec("tfds_catsdogs")
        assert spec is not None and spec.loader is not None
        package = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        importlib.import_module("tfds_catsdogs.cli.arguments").parser().parse_args()
        spec.loader.exec_module(package)
    return importlib.import_module("tfds_catsdogs.cli.main").main()
