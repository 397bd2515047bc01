"""Advice is written with Python's keywords. A user of the command needs its flags.

Messages arrive as finished text, and notes were stored by whoever built the dataset. So a keyword
is known by its form: a word of its own that names a flag of this command, and then `=` and either
a Python literal or nothing. A path such as `task=a/seed=1/x.jpg` does not have that form.
"""

import argparse
import ast
import logging
import re
import shlex

from tfds_catsdogs.base.messages import printable

_STRING = r"""r'[^'\n]*'|'(?:[^'\\\n]|\\[\\'nrtxuU])*+'|"(?:[^"\\\n]|\\[\\"nrtxuU])*+\""""
_VALUE = rf"{_STRING}|True|False|-?\d+(?:\.\d+)?|\([^()\n]*\)|\[[^\[\]\n]*\]|\{{[^{{}}\n]*\}}"
_KEYWORD = rf"([a-z_]+)=({_VALUE})?(?=[,.:;)]*(?:\s|$))"
_CALL = rf"\w\((?:{_STRING}|\((?:{_STRING}|[^()\n])*+\)|[^()\n])*+\)"
_QUOTED = rf"`[^`\n]*`|(?<!\w)(?:{_STRING})"
# Calls and quotations are matched only so that the keywords in them are not.
_PARTS = re.compile(rf"{_CALL}|{_QUOTED}|(?<![^\s(]){_KEYWORD}(, (?=[a-z_]+=))?")
_PLACEHOLDERS = re.compile(r"\(([a-z]+(?:, [a-z]+)+)\)")


class Flags(logging.Filter):
    """Rewrites text when called, and every message of a logger as its filter."""

    def __init__(self, arguments: argparse.Namespace) -> None:
        super().__init__()
        self._given = vars(arguments)
        self._actions: dict[str, argparse.Action] = dict(arguments.parser._option_string_actions)
        if arguments.command == "export":  # There, format= may mean the source's or the output's.
            del self._actions["--format"]

    def __call__(self, text: str) -> str:
        """`duplicates='group' and resplit=True` becomes `--duplicates group and --resplit`."""
        return _PARTS.sub(self._replacement, text)

    def filter(self, record: logging.LogRecord) -> bool:
        record.msg, record.args = self(record.getMessage()), ()
        return True

    def _replacement(self, found: re.Match[str]) -> str:
        name, value, comma = found.groups()
        if not name or not (words := self._words(name, value)):
            return found[0]
        # Without a comma between them, several flags can be pasted into a shell.
        return printable(words) + (" " if comma and value else comma or "")

    def _words(self, name: str, text: str | None) -> str | None:
        """None where the command has no way to say it."""
        flag = "--" + name.replace("_", "-")
        if not (action := self._actions.get(flag)) or name == "help":
            return None
        if text is None:
            return flag
        if placeholders := _PLACEHOLDERS.fullmatch(text):
            return f"{flag} {placeholders[1].replace(',', '').upper()}"
        try:
            value = ast.literal_eval(text)
        except (ValueError, SyntaxError, TypeError):
            return None
        if isinstance(value, bool):
            switch = flag if value else f"--no-{flag[2:]}"
            return switch if action.nargs == 0 and switch in self._actions else None
        if isinstance(value, int | float) and "_" not in name and value != self._given[action.dest]:
            return None  # A class may well be called count=3 or seed=1.
        if isinstance(value, dict):
            value = [f"{key}={'NUMBER' if n is ... else n}" for key, n in value.items()]
        if isinstance(value, list | tuple):
            return shlex.join([flag, *map(str, value)]) if action.nargs == "+" else None
        separator = "=" if isinstance(value, str) and value.startswith("-") else " "
        return flag + separator + shlex.quote(str(value))
