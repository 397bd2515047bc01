"""The report as one self-contained HTML page."""

import base64
import io
from typing import Any

from PIL import Image

from tfds_catsdogs.core.stored import Stored
from tfds_catsdogs.reporting import drawing, terminal
from tfds_catsdogs.reporting.templating import render

_GROUP_KEYS = ("leaks", "label_conflicts", "duplicates", "shared_names")
_PICTURE_KEYS = ("blank", "dark", "blurred", "odd_sizes")
_MOST_GROUPS = 200
_MOST_MEMBERS = 8
_MOST_PICTURES = 24
_MOST_LINES = 500
_SIDE = 160


def _data_url(image: Image.Image) -> str:
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=85, subsampling=0)
    return "data:image/jpeg;base64," + base64.b64encode(buffer.getvalue()).decode()


def report_page(stored: Stored, report: dict[str, Any]) -> str:
    shown = {
        key: [group[:_MOST_MEMBERS] for group in report[key][:_MOST_GROUPS]] for key in _GROUP_KEYS
    }
    shown |= {key: [report[key][:_MOST_PICTURES]] for key in _PICTURE_KEYS}
    wanted = {name for groups in shown.values() for group in groups for name in group}
    figures = {
        example.name: {
            "url": _data_url(drawing.annotated(stored, example, _SIDE)),
            "title": drawing.caption(stored, example),
            "detail": "{0} · {2}x{1} · {3}".format(split, *example.size(), example.name),
        }
        for split in (stored.splits if wanted else ())
        for example in stored.examples(split)
        if example.name in wanted
    }
    sections = []
    for key, title, advice in terminal.CHECKS:
        lines = terminal.entries(report, key)
        groups = [[figures[name] for name in group] for group in shown.get(key, [])]
        drawn = len(groups[0]) if key in _PICTURE_KEYS else len(groups)
        sections.append(
            {
                "key": key,
                "title": title,
                "advice": advice,
                "count": len(lines),
                "groups": groups,
                "sizes": [len(group) for group in report[key]] if key in _GROUP_KEYS else [drawn],
                "lines": lines[drawn : drawn + _MOST_LINES],
                "more": max(0, len(lines) - drawn - _MOST_LINES),
            }
        )
    samples = [
        {"url": _data_url(tile.image), "title": tile.title, "detail": tile.detail}
        for tile in drawing.sample_tiles(stored)
    ]
    boxes = terminal.box_lines(report["boxes"]) if report["boxes"] else []
    return render(
        "report.html",
        report=report,
        sections=sections,
        samples=samples,
        boxes=boxes,
        manifest=stored.manifest,
    )
