"""Makes `help()` on a public function its whole manual, though functions share their keywords."""

import functools
import inspect
import textwrap
import typing
from collections.abc import Callable
from typing import NamedTuple, ParamSpec, TypeVar

from tfds_catsdogs.base.choices import nearest_hint
from tfds_catsdogs.base.errors import DatasetError

P = ParamSpec("P")
R = TypeVar("R")

# They reach TFDS's own constructor.
_TFDS_KEYWORDS = {"name", "config", "version"}
_WIDTH = 96


class Option(NamedTuple):
    """Annotates a key of a `TypedDict` of keywords."""

    default: object
    meaning: str


@functools.cache
def options_in(keywords: type) -> dict[str, tuple[object, Option]]:
    """The type and description of each keyword."""
    hints = typing.get_type_hints(keywords, include_extras=True)
    return {name: typing.get_args(hint) for name, hint in hints.items()}


def defaults_of(keywords: type) -> dict[str, object]:
    return {name: option.default for name, (_, option) in options_in(keywords).items()}


def spelled_out(function: Callable[P, R]) -> Callable[P, R]:
    """Shows each key of `**options: Unpack[...]` in the signature, and refuses any other.

    Their meanings take the place of the docstring's `**options` line.
    """
    signature = inspect.signature(function)
    *parameters, rest = signature.parameters.values()
    options = options_in(typing.get_args(rest.annotation)[0])
    parameters += [
        inspect.Parameter(name, rest.KEYWORD_ONLY, default=option.default, annotation=kind)
        for name, (kind, option) in options.items()
    ]
    known = [parameter.name for parameter in parameters]

    @functools.wraps(function)
    def checked(*arguments: P.args, **keywords: P.kwargs) -> R:
        for name in sorted(keywords.keys() - {*known, *_TFDS_KEYWORDS}):
            raise DatasetError(
                f"{function.__name__} has no option {name!r}. {nearest_hint(name, known)}"
            )
        return function(*arguments, **keywords)

    meanings = "\n".join(
        textwrap.fill(
            f"{name}: {option.meaning}",
            _WIDTH,
            initial_indent="  ",
            subsequent_indent="    ",
            break_on_hyphens=False,  # Markdown would render the break as a space.
        )
        for name, (_, option) in options.items()
    )
    checked.__doc__ = (inspect.getdoc(function) or "").replace(f"  **{rest.name}", meanings)
    vars(checked)["__signature__"] = signature.replace(parameters=parameters)
    return checked
