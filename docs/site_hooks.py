"""Brings the docstrings, the README and the files that pages link to into the MkDocs site."""

import inspect
import pathlib
import re
import textwrap

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

import tfds_catsdogs

ROOT = pathlib.Path(__file__).parent.parent


def on_files(files: Files, config: MkDocsConfig) -> Files:
    examples = filter(pathlib.Path.is_file, (ROOT / "examples").iterdir())
    for path in [ROOT / "README.md", ROOT / "CONTRIBUTING.md", ROOT / "LICENSE", *examples]:
        name = path.relative_to(ROOT).as_posix().replace("README", "index")
        files.append(File.generated(config, name, abs_src_path=str(path)))
    return files


def on_page_markdown(markdown: str, page: Page, **context: object) -> str:
    if page.file.src_uri == "api.md":
        return re.sub(r"^- `(\w+)`$", lambda line: _reference(line[1]), markdown, flags=re.M)
    # On the site, the files from outside `docs` lie beside its pages.
    return markdown.replace("](docs/", "](").replace("](../", "](")


def _reference(name: str) -> str:
    """From the imported object, since shared options join the docstrings only at import."""
    public = getattr(tfds_catsdogs, name)
    summary, *sections = re.split(r"^(\w+):\n", inspect.getdoc(public) or "", flags=re.M)
    parts = [f"### {name}", _call(name, public), summary]
    for title, indented in zip(sections[::2], sections[1::2], strict=True):
        text = textwrap.dedent(indented).strip()
        if title == "Example":
            text = f"```pycon\n{text}\n```"
        elif title in ("Args", "Raises"):
            text = re.sub(r"^(\S[^:]*): ", r"\n`\1`\n:   ", text, flags=re.M)
        parts += [f"**{title}**", text]
    return "\n\n".join(parts) + "\n"


def _call(name: str, public: object) -> str:
    if not inspect.isfunction(public):
        return ""
    signature = inspect.signature(public)
    bare = [one.replace(annotation=one.empty) for one in signature.parameters.values()]
    text = f"{name}{signature.replace(parameters=bare, return_annotation=signature.empty)}"
    return f"```python\n{textwrap.fill(text, 80, subsequent_indent='    ')}\n```"
