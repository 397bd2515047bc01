"""What the titles of columns mean, in the spelling of `text.column_key`."""

import re
from collections.abc import Collection

FILES = {
    "file", "filename", "filenames", "filepath", "filepaths", "fname", "path", "name", "id",
    "image", "images", "imageid", "imagename", "imagepath", "imagefile", "img", "imgid", "imgname",
    "imgpath", "idcode", "picture",
}  # fmt: skip
LABELS_BY_RANK = (
    "label", "labels", "class", "classname", "labelname", "classes", "category", "breed", "species",
    "target", "diagnosis", "dx", "tags", "tag", "classid", "labelid", "categoryid", "y",
)  # fmt: skip
LABELS = set(LABELS_BY_RANK)
TAGS = {"labels", "classes", "tags", "genres", "genre", "categories", "attributeids", "keywords"}
SPLITS = {
    "split", "splits", "subset", "set", "dataset", "datasplit", "partition", "phase", "usage",
    "stage", "fold", "isvalid", "isval", "istrain", "istraining", "istest", "traintest",
}  # fmt: skip
CAPTIONS = {"caption", "captions", "text", "prompt", "description", "sentence", "comment"}
KNOWN = FILES | LABELS

_QUANTITY = re.compile(
    r"(^|\b)(age|score|price|count|weight|angle|rating|mos|value|steering|speed|mass|length|bmi|year|"
    r"temperature|distance|area|quality|probability|yaw|pitch|roll|boneage|pawpularity)s?\b"
)
# They describe the file, not what it shows.
_HOUSEKEEPING = re.compile(
    r"(original|source|img|image|file|photo|flickr)?(url|link|author|owner|photographer|credit|"
    r"licen[cs]e(url)?|copyright|source|width|height|size|bytes|channels|format|mode|ext|extension|"
    r"md5|sha\d*|hash|checksum|date\w*|time\w*|created\w*|modified\w*|index|idx|id|name|path|"
    r"unnamed\d*)"
)
_BOXES = [
    {"xmin", "ymin"}, {"x1", "y1", "x2", "y2"}, {"x", "y", "w", "h"}, {"x", "y", "width", "height"},
    {"left", "top"}, {"xtl", "ytl"}, {"xcenter", "ycenter"}, {"bboxx1"}, {"bboxx"}, {"bbox"},
    {"bboxes"}, {"boxes"}, {"box"}, {"encodedpixels"}, {"regionshapeattributes"}, {"objects"},
    {"predictionstring"}, {"segmentation"}, {"polygon"}, {"rle"},
]  # fmt: skip


def holds_boxes(keys: Collection[str]) -> bool:
    """Or other places in the picture. Three points or more are landmarks."""
    return "x3" not in keys and any(wanted.issubset(keys) for wanted in _BOXES)


def is_quantity(words: str) -> bool:
    return bool(_QUANTITY.search(words))


def is_housekeeping(key: str) -> bool:
    return not key or bool(_HOUSEKEEPING.fullmatch(key))
