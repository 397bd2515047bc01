"""Renders the pages. Every name is escaped, so it stays text."""

import base64
import functools
import hashlib
import io
import re

import jinja2
from PIL import Image

from tfds_catsdogs.base import number_text
from tfds_catsdogs.base.messages import printable, size_text
from tfds_catsdogs.source.own_output import PAGE_MARK


def data_url(image: Image.Image) -> str:
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=85, subsampling=0)
    return "data:image/jpeg;base64," + base64.b64encode(buffer.getvalue()).decode()


def _policy_hash(script: str) -> str:
    """How a content policy names the one script that a page may run."""
    return "sha256-" + base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()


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
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters.update(number=number_text.exact, policy_hash=_policy_hash)
    environment.filters.update(md=_markdown_text, code=_code_block, size=size_text, text=printable)
    return environment


def render(template: str, **values: object) -> str:
    return f"{PAGE_MARK}\n{_environment().get_template(template).render(values)}\n"
