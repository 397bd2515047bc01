"""Renders the pages. Every name is escaped, so it stays text."""

import functools
import re

import jinja2

from tfds_catsdogs.base.messages import printable, size_text
from tfds_catsdogs.source.own_output import PAGE_MARK


def _markdown_text(value: object) -> str:
    return (
        re.sub(r"[\\`*_\[\]<>|&#!~$]", r"\\\g<0>", printable(str(value)))
        .replace("\\<", "&lt;")
        .replace("\\>", "&gt;")
    )


def _code_block(value: str) -> str:
    fence = "`" * max(3, *(len(run) + 1 for run in re.findall("`+", value + "`")))
    return f"{fence}\n{value}\n{fence}"


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("tfds_catsdogs", "templates"),
        autoescape=jinja2.select_autoescape(["html"]),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(md=_markdown_text, code=_code_block, size=size_text, text=printable)
    return environment


def render(template: str, **values: object) -> str:
    return f"{PAGE_MARK}\n{_environment().get_template(template).render(values)}\n"
