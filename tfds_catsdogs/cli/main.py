"""The entry point of `tfds-catsdogs`."""

import os
import sys
import warnings
from collections.abc import Sequence

from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.base.messages import logger, printable_lines
from tfds_catsdogs.cli import commands
from tfds_catsdogs.cli.arguments import parser
from tfds_catsdogs.cli.spelling import Flags


def _show_warning(message: Warning | str, *place: object, **details: object) -> None:
    """Without the line of code, which is not the user's."""
    logger.warning("warning: %s", message)


def main(argv: Sequence[str] | None = None) -> int:
    """Exits with 0, with 1 when a check fails, and with 2 for a mistake in the input."""
    arguments = parser().parse_args(argv)
    # TensorFlow reads these as it starts; the second stops a notice that ignores the first.
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="backslashreplace")
    logger.addFilter(flags := Flags(arguments))
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            return commands.run(arguments)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (DatasetError, OSError) as error:
        logger.error("error: %s", printable_lines(str(error)))
        return 2
    except KeyboardInterrupt:
        logger.error("Interrupted. Any earlier build is untouched.")
        return 130
    finally:
        logger.removeFilter(flags)
