"""Starts the `tfds-catsdogs` command.

Importing `tfds_catsdogs` loads TFDS to register the builders. `--help` and a mistyped flag should
not wait for that, and the wait should not be silent. So the arguments are parsed, and the heartbeat
starts, before the package's `__init__` runs.
"""

import contextlib
import importlib.util
import sys


def main() -> int:
    spec = None
    if "tfds_catsdogs" not in sys.modules:
        spec = importlib.util.find_spec("tfds_catsdogs")
        assert spec is not None
        sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    arguments = importlib.import_module("tfds_catsdogs.cli.arguments").parser().parse_args()
    heartbeat = importlib.import_module("tfds_catsdogs.base.heartbeat")
    with contextlib.nullcontext() if arguments.quiet else heartbeat.beating():
        if spec and spec.loader:
            spec.loader.exec_module(sys.modules[spec.name])
        return importlib.import_module("tfds_catsdogs.cli.main").main()
