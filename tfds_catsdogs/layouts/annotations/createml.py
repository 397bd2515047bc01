"""CreateML JSON: boxes by centre and size, in pixels."""

from tfds_catsdogs.base.errors import Fault
from tfds_catsdogs.layouts.annotations import common
from tfds_catsdogs.layouts.annotations.collector import Collector
from tfds_catsdogs.layouts.protocol import Match
from tfds_catsdogs.model.config import BuildConfig
from tfds_catsdogs.model.samples import Annotation, Place, Scan, from_centre
from tfds_catsdogs.source import documents, text
from tfds_catsdogs.source.documents import field, text_field
from tfds_catsdogs.source.tree import Tree


def detect(tree: Tree) -> Match:
    # Stray copies of the file occur, so Roboflow's own name wins.
    found = tree.with_name("_annotations.createml.json") or [
        path
        for path in tree.with_suffix(".json")
        if (start := text.glance(tree, path)).lstrip().startswith("[") and '"coordinates"' in start
    ]
    return common.with_pictures(tree, found)


def read(tree: Tree, config: BuildConfig) -> Scan:
    collector = Collector(tree)
    for path in common.required(tree, detect(tree), "CreateML"):
        entries = documents.read_json(tree, path)
        if not isinstance(entries, list):
            raise Fault("it is not CreateML, which is a list of images", path)
        for number, entry in enumerate(entries, 1):
            with tree.ledger.guard(path, losing="image", about=f"entry {number}"):
                has_long_key = field(entry, "imagefilename", default=None)
                reference = text_field(entry, "imagefilename" if has_long_key else "image")
                listed = field(entry, "annotation", list, None) or field(
                    entry, "annotations", list, []
                )
                sample = collector.named(path, reference)
                for position, item in enumerate(listed, 1):
                    place = Place(path, item=f"entry {number}, object {position}")
                    with tree.ledger.guard(path, losing="object", about=place.item):
                        sides = field(item, "coordinates", dict)
                        box = common.box_of(
                            [field(sides, key) for key in ("x", "y", "width", "height")]
                        )
                        label = common.class_called(text_field(item, "label"))
                        sample.objects.append(Annotation(label, place, from_centre(*box)))
    return Scan(collector.samples(), "detection", "createml")
