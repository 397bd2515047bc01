"""One drawn scene, written in every Roboflow format. It shares no code with the readers."""

import io
import json
import pathlib
from collections.abc import Callable, Iterator

from PIL import Image, ImageDraw

from dummy_data.animals import draw

HEIGHT, WIDTH = 64, 96
CLASSES = ["cat", "dog"]
# Split, file stem, and objects as class, left, top, right, bottom in pixels.
PICTURES = [
    ("train", "both_jpg.rf.01", [("cat", 6, 8, 42, 48), ("dog", 54, 24, 84, 56)]),
    ("train", "one cat_jpg.rf.02", [("cat", 0, 0, 48, 40)]),
    ("train", "nobody_jpg.rf.03", []),
    ("valid", "one_dog_jpg.rf.04", [("dog", 48, 16, 96, 64)]),
    ("test", "two_dogs_jpg.rf.05", [("dog", 6, 4, 36, 36), ("dog", 48, 20, 90, 60)]),
]

Files = Iterator[tuple[str, str | bytes]]


def jpeg(stem: str, objects: list) -> bytes:
    image = Image.new("RGB", (WIDTH, HEIGHT), (90, 140, 100))
    for name, left, top, right, bottom in objects:
        image.paste(draw(name, f"{stem}{left}", (bottom - top, right - left)), (left, top))
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=85)
    return buffer.getvalue()


def diamond(left: int, top: int, right: int, bottom: int) -> list[float]:
    x, y = (left + right) / 2, (top + bottom) / 2
    return [x, top, right, y, x, bottom, left, y]


def keypoints(left: int, top: int, right: int, bottom: int) -> list[float]:
    return [left + 6, top + 4, 2, right - 6, top + 4, 1, (left + right) / 2, bottom - 4, 0]


def _splits() -> dict[str, list]:
    return {
        split: [p[1:] for p in PICTURES if p[0] == split] for split in ("train", "valid", "test")
    }


def _beside(folder: str = "") -> Files:
    for split, stem, objects in PICTURES:
        yield f"{split}/{folder}{stem}.jpg", jpeg(stem, objects)


def _coco(extra: Callable[..., dict] = lambda *box: {"segmentation": []}) -> Files:
    yield from _beside()
    categories = [{"id": 0, "name": "pets", "supercategory": "none"}]
    categories += [{"id": n, "name": c, "supercategory": "pets"} for n, c in enumerate(CLASSES, 1)]
    for split, pictures in _splits().items():
        images, annotations = [], []
        for number, (stem, objects) in enumerate(pictures):
            images.append(
                {"id": number, "file_name": f"{stem}.jpg", "height": HEIGHT, "width": WIDTH}
            )
            for name, left, top, right, bottom in objects:
                box = [left, top, right - left, bottom - top]
                ids = {
                    "id": len(annotations),
                    "image_id": number,
                    "category_id": CLASSES.index(name) + 1,
                }
                annotations.append(
                    {**ids, "bbox": box, "iscrowd": 0, **extra(left, top, right, bottom)}
                )
        document = {"categories": categories, "images": images, "annotations": annotations}
        yield f"{split}/_annotations.coco.json", json.dumps(document)


def _centre(left: int, top: int, right: int, bottom: int) -> list[float]:
    return [(left + right) / 2, (top + bottom) / 2, right - left, bottom - top]


def _relative(values: list[float], group: int = 2) -> list[float]:
    return [value / (WIDTH, HEIGHT, 1)[n % group] for n, value in enumerate(values)]


def _rows(folder: str, values: Callable[..., list[float]]) -> Files:
    for split, stem, objects in PICTURES:
        rows = [
            " ".join([str(CLASSES.index(name)), *(f"{v:.8g}" for v in values(*box))])
            for name, *box in objects
        ]
        yield f"{split}/{folder}{stem}.txt", "\n".join(rows)


def _yolo(values: Callable[..., list[float]], extra: str = "") -> Files:
    yield from _beside("images/")
    yield from _rows("labels/", values)
    yield (
        "data.yaml",
        f"train: ../train/images\nval: ../valid/images\n{extra}nc: 2\nnames: {CLASSES}\n",
    )


def _darknet() -> Files:
    yield from _beside()
    yield from _rows("", lambda *box: _relative(_centre(*box)))
    yield from ((f"{split}/_darknet.labels", "\n".join(CLASSES)) for split in _splits())


def _voc() -> Files:
    yield from _beside()
    for split, stem, objects in PICTURES:
        lines = [
            f"<annotation>\n<filename>{stem}.jpg</filename>",
            "<source><database>roboflow.com</database></source>",
            f"<size><width>{WIDTH}</width><height>{HEIGHT}</height></size>",
        ]
        for name, *box in objects:
            sides = "".join(
                f"<{k}>{v + 1}</{k}>"
                for k, v in zip(("xmin", "ymin", "xmax", "ymax"), box, strict=True)
            )
            lines.append(f"<object><name>{name}</name><bndbox>{sides}</bndbox></object>")
        yield f"{split}/{stem}.xml", "\n".join([*lines, "</annotation>"])


def _table(file_name: str, header: list[str], rows: Callable[[str, list], list[str]]) -> Files:
    yield from _beside()
    for split, pictures in _splits().items():
        lines = [row for stem, objects in pictures for row in rows(f"{stem}.jpg", objects)]
        yield f"{split}/{file_name}", "\n".join(header + lines)


def _joined(*cells: object) -> str:
    return ",".join(map(str, cells))


def _keras() -> Files:
    def line(file: str, objects: list) -> list[str]:
        return [" ".join([file, *(_joined(*box, CLASSES.index(name)) for name, *box in objects)])]

    yield from _table("_annotations.txt", [], line)
    yield from ((f"{split}/_classes.txt", "\n".join(CLASSES)) for split in _splits())


def _createml() -> Files:
    yield from _beside()
    for split, pictures in _splits().items():
        entries = [
            {
                "image": f"{stem}.jpg",
                "annotations": [
                    {
                        "label": name,
                        "coordinates": dict(
                            zip(("x", "y", "width", "height"), _centre(*box), strict=True)
                        ),
                    }
                    for name, *box in objects
                ],
            }
            for stem, objects in pictures
        ]
        yield f"{split}/_annotations.createml.json", json.dumps(entries)


def _labelme() -> Files:
    yield from _beside()
    for split, stem, objects in PICTURES:
        shapes = [
            {"label": name, "shape_type": "rectangle", "points": [[right, top], [left, bottom]]}
            for name, left, top, right, bottom in objects
        ]
        sizes = {"imageHeight": HEIGHT, "imageWidth": WIDTH}
        yield (
            f"{split}/{stem}.json",
            json.dumps({"shapes": shapes, "imagePath": f"{stem}.jpg", **sizes}),
        )


def _cvat() -> Files:
    yield from _beside()
    labels = "".join(f"<label><name>{name}</name></label>" for name in CLASSES)
    lines = ["<annotations>", f"<meta><project><labels>{labels}</labels></project></meta>"]
    for split, stem, objects in PICTURES:
        lines.append(
            f'<image name="{stem}.jpg" subset="{split}" width="{WIDTH}" height="{HEIGHT}">'
        )
        lines += [
            '<box label="{}" xtl="{}" ytl="{}" xbr="{}" ybr="{}"/>'.format(*o) for o in objects
        ]
        lines.append("</image>")
    yield "annotations.xml", "\n".join([*lines, "</annotations>"])


def _via() -> Files:
    yield from _beside()
    for split, pictures in _splits().items():
        entries = {}
        for stem, objects in pictures:
            regions = [
                {
                    "shape_attributes": {
                        "name": "rect",
                        "x": x,
                        "y": y,
                        "width": r - x,
                        "height": b - y,
                    },
                    "region_attributes": {"animal": name},
                }
                for name, x, y, r, b in objects
            ]
            entry = {"filename": f"{stem}.jpg", "regions": regions, "file_attributes": {}}
            entries[f"{stem}.jpg-1"] = entry
        yield f"{split}/via_region_data.json", json.dumps(entries)


def _json_lines() -> Files:
    yield from _beside()
    for split, pictures in _splits().items():
        rows = []
        for stem, objects in pictures:
            boxes = [
                [left, top, right - left, bottom - top] for _, left, top, right, bottom in objects
            ]
            found = {"bbox": boxes, "categories": [o[0] for o in objects]}
            rows.append(json.dumps({"file_name": f"{stem}.jpg", "objects": found}))
        yield f"{split}/metadata.jsonl", "\n".join(rows)


def _masks() -> Files:
    yield from _beside()
    for split, stem, objects in PICTURES:
        mask, buffer = Image.new("L", (WIDTH, HEIGHT)), io.BytesIO()
        for name, left, top, right, bottom in objects:
            ImageDraw.Draw(mask).rectangle(
                [left, top, right - 1, bottom - 1], CLASSES.index(name) + 1
            )
        mask.save(buffer, "PNG")
        yield f"{split}/{stem}_mask.png", buffer.getvalue()
        yield f"{split}/_classes.csv", "Pixel Value, Class\n0, background\n1, cat\n2, dog"


def _folders() -> Files:
    for split, stem, objects in PICTURES:
        if len({name for name, *_ in objects}) == 1:
            yield f"{split}/{objects[0][0]}/{stem}.jpg", jpeg(stem, objects)


def _tfrecord() -> Files:
    import tempfile

    import tensorflow as tf

    for split, pictures in _splits().items():
        with tempfile.TemporaryDirectory() as folder:
            with tf.io.TFRecordWriter(f"{folder}/records") as writer:
                for stem, objects in pictures:
                    example = tf.train.Example()
                    feature = example.features.feature
                    feature["image/encoded"].bytes_list.value.append(jpeg(stem, objects))
                    feature["image/filename"].bytes_list.value.append(f"{stem}.jpg".encode())
                    feature["image/height"].int64_list.value.append(HEIGHT)
                    feature["image/width"].int64_list.value.append(WIDTH)
                    for n, side in enumerate(("xmin", "ymin", "xmax", "ymax")):
                        feature[f"image/object/bbox/{side}"].float_list.value.extend(
                            _relative(o[1:])[n] for o in objects
                        )
                    feature["image/object/class/text"].bytes_list.value.extend(
                        o[0].encode() for o in objects
                    )
                    feature["image/object/class/label"].int64_list.value.extend(
                        CLASSES.index(o[0]) + 1 for o in objects
                    )
                    writer.write(example.SerializeToString(deterministic=True))
            yield f"{split}/pets.tfrecord", pathlib.Path(folder, "records").read_bytes()
        items = [
            f'item {{\n    name: "{c}",\n    id: {n},\n    display_name: "{c}"\n}}\n'
            for n, c in enumerate(CLASSES, 1)
        ]
        yield f"{split}/pets_label_map.pbtxt", "".join(items)


WRITERS: dict[str, Callable[[], Files]] = {
    "coco": _coco,
    "coco-keypoints": lambda: _coco(lambda *box: {"keypoints": keypoints(*box)}),
    "coco-polygons": lambda: _coco(lambda *box: {"segmentation": [diamond(*box)]}),
    "createml": _createml,
    "cvat": _cvat,
    "darknet": _darknet,
    "jsonl": _json_lines,
    "labelme": _labelme,
    "folder": _folders,
    "keras": _keras,
    "mask": _masks,
    "multiclass": lambda: _table(
        "_classes.csv",
        ["filename, cat, dog"],
        lambda file, objects: [
            ", ".join([file, *(str(int(c in [o[0] for o in objects])) for c in CLASSES)])
        ],
    ),
    "retinanet": lambda: _table(
        "_annotations.csv",
        [],
        lambda file, objects: [_joined(file, *box, name) for name, *box in objects] or [""],
    ),
    "tfcsv": lambda: _table(
        "_annotations.csv",
        ["filename,width,height,class,xmin,ymin,xmax,ymax"],
        lambda file, objects: [_joined(file, WIDTH, HEIGHT, *item) for item in objects],
    ),
    "tfrecord": _tfrecord,
    "via": _via,
    "voc": _voc,
    "yolo": lambda: _yolo(lambda *box: _relative(_centre(*box))),
    "yolo-oriented": lambda: _yolo(lambda *box: _relative(diamond(*box))),
    "yolo-polygons": lambda: _yolo(lambda *box: _relative(diamond(*box) + diamond(*box)[:2])),
    "yolo-pose": lambda: _yolo(
        lambda *box: _relative(_centre(*box)) + _relative(keypoints(*box), 3), "kpt_shape: [3, 3]\n"
    ),
}

README = (
    "# Drawn pets > v1\nhttps://example.com/drawn-pets\n\nProvided by the tfds-catsdogs "
    "generator\nLicense: Apache-2.0\n"
)


def write(name: str, folder: pathlib.Path) -> None:
    for path, content in [*WRITERS[name](), ("README.dataset.txt", README)]:
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content.encode() if isinstance(content, str) else content)
