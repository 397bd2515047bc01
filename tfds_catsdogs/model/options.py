"""The keywords of the public functions: each with its type, default and meaning, written once."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Literal, TypedDict

import tensorflow_datasets as tfds

from tfds_catsdogs.base.manual import Option
from tfds_catsdogs.model.samples import Size, TaskName, ValueRange
from tfds_catsdogs.model.tasks.task import LabelMode

Path = str | os.PathLike[str]
ColorMode = Literal["rgb", "grayscale"]
Storage = Literal["encoded", "raw"]
OnError = Literal["skip", "raise"]
Duplicates = Literal["keep", "group", "drop", "drop_leaks"]
NewImages = Literal["split", "train"]
FileFormat = Literal["tfrecord", "array_record", "parquet"]
LabelPlace = Literal["auto", "folders", "names", "csv"]
Rows = Iterable[object]
"""A DataFrame, dicts with `file` or `image`, {path: label}, or (images, labels)."""
LabelFrom = Literal["largest_object", "object_crops"]
AnnotationFrame = Literal["auto", "upright", "stored", "declared", "actual"]
AnnotationFormat = Literal[
    "coco", "createml", "darknet", "folder", "keras", "mask", "multiclass", "retinanet", "tfcsv",
    "tfrecord", "voc", "yolo", "cvat", "jsonl", "labelme", "via",
]  # fmt: skip
Dtype = Literal[
    "uint8", "int8", "uint16", "int16", "int32", "int64", "float16", "float32", "float64"
]
ChannelOrder = Literal["rgb", "bgr"]
Interpolation = Literal[
    "bilinear", "nearest", "bicubic", "area", "lanczos3", "lanczos5", "gaussian", "mitchellcubic"
]
NormalizeName = Literal["unit", "pixels", "centered", "symmetric", "standardize", "imagenet"]
Normalize = NormalizeName | tuple[float | Sequence[float], float | Sequence[float]]
"""A name, or the mean and deviation on 0..1, for all channels or for each."""
BoxFormat = Literal[
    "yxyx", "xyxy", "xywh", "center_xywh", "center_yxhw",
    "rel_yxyx", "rel_xyxy", "rel_xywh", "rel_center_xywh", "rel_center_yxhw",
]  # fmt: skip


class _Stored(TypedDict, total=False):
    """Build options whose names mean nothing else when reading."""

    class_names: Annotated[
        Sequence[str] | None,
        Option(None, "Which classes, in which order. Default: the source's list, else sorted."),
    ]
    splits: Annotated[
        Mapping[str, float] | None,
        Option(None, "Fractions for a source without splits. Default: 80% train, 20% test."),
    ]
    split_seed: Annotated[
        int | None, Option(None, "The seed of a split that the build makes. Default: 0.")
    ]
    resplit: Annotated[
        bool,
        Option(False, "Pool the source's own splits and split again, by default in their shares."),
    ]
    folds: Annotated[
        int | None, Option(None, "Divide train into this many folds, which `folds()` then gives.")
    ]
    fixes: Annotated[
        Path | Mapping[str, object] | None,
        Option(None, "A YAML file or a dict, with any of exclude, relabel, rename, move and keep."),
    ]
    based_on: Annotated[
        tfds.core.DatasetBuilder | Path | None,
        Option(None, "An earlier build or catalog entry, whose splits and class ids are kept."),
    ]
    new_images: Annotated[
        NewImages,
        Option(
            "split",
            'With `based_on`: "train" puts new images into train only, and drops those that are '
            "copies or relatives of held-out images.",
        ),
    ]
    storage: Annotated[
        Storage, Option("encoded", '"raw" stores uint8 pixels, and needs `image_size`.')
    ]
    on_error: Annotated[
        OnError, Option("skip", "Whether a bad file is skipped and listed, or stops the build.")
    ]
    duplicates: Annotated[
        Duplicates,
        Option(
            "keep",
            '"group" holds copies and related images on one side of a split that the build makes; '
            '"drop" also keeps only one of each copy; "drop_leaks" holds related images together, '
            "and removes the training side of a copy across splits.",
        ),
    ]
    group_by: Annotated[
        str | None,
        Option(None, "A regular expression. Names with the same match stay in one split."),
    ]
    limits: Annotated[
        Mapping[str, float] | None,
        Option(
            None,
            "Other bounds on the source: max_pixels, max_picture_bytes, max_annotation_bytes, "
            "max_nesting, max_expansion, max_archive_files, max_bad_fraction or max_bad_files.",
        ),
    ]
    task: Annotated[
        TaskName | None,
        Option(None, "Another task that the source supports. Default: the richest one."),
    ]
    label_from: Annotated[
        LabelFrom | None,
        Option(None, "Makes a classification set from boxes: by the largest, or one crop of each."),
    ]
    annotation_frame: Annotated[
        AnnotationFrame,
        Option(
            "auto",
            'What the annotations were drawn on: the "upright" or "stored" pixels of EXIF-rotated '
            'images; or the "declared" or "actual" size, where these differ.',
        ),
    ]
    labels: Annotated[
        LabelPlace | Path | Rows | None,
        Option(
            "auto",
            'Where the labels are. "csv" means any table or list. "folders" takes the folders as '
            "classes, whatever else the source holds. A table's path, a DataFrame, rows or a dict "
            "state them, for files relative to the source. None, when reading, gives images to "
            "predict on.",
        ),
    ]
    label_column: Annotated[
        str | None,
        Option(
            None,
            "The column of labels in a table or DataFrame, or several with commas between them; "
            "or which folder of masks, where there are several.",
        ),
    ]
    encoding: Annotated[
        str | None,
        Option(None, 'Of text files and file names that are not Unicode, such as "gbk".'),
    ]
    image_key: Annotated[
        str | None, Option(None, "Records: the key of the images. Default: inferred.")
    ]
    label_key: Annotated[
        str | None, Option(None, 'Records: the key of the labels, "" for none. Default: inferred.')
    ]
    shape: Annotated[
        tuple[int, ...] | None,
        Option(None, "Records: (height, width[, channels]) of raw pixels. Default: inferred."),
    ]
    dtype: Annotated[
        Dtype | None, Option(None, "Records: the type of raw bytes. Default: inferred.")
    ]
    channels_first: Annotated[
        bool | None,
        Option(None, "Records: whether raw pixels lie plane by plane. Default: inferred."),
    ]
    channel_order: Annotated[ChannelOrder, Option("rgb", 'Records: "bgr" if OpenCV wrote them.')]
    value_range: Annotated[
        ValueRange | None,
        Option(
            None,
            "The values of black and white in records, and in images of more than 8 bits; "
            '"per_image" stretches each image. Default: one range, chosen from all of them.',
        ),
    ]
    salvage: Annotated[bool, Option(False, "Records: keep the intact ones of a damaged file.")]
    file_format: Annotated[
        FileFormat | None, Option(None, 'The format of the shards. Default: "tfrecord".')
    ]
    num_shards: Annotated[int | None, Option(None, "Files for each split. Default: TFDS decides.")]
    overwrite: Annotated[
        bool, Option(False, "Rebuild even if nothing has changed, and reuse nothing.")
    ]
    beam_options: Annotated[
        Sequence[str] | None,
        Option(None, "Apache Beam's flags; its workers then read and write the images."),
    ]


class _BuildOnly(_Stored, total=False):
    format: Annotated[
        AnnotationFormat | None, Option(None, "Exports: their format. Default: recognised.")
    ]


class _DataDir(TypedDict, total=False):
    data_dir: Annotated[
        Path | None, Option(None, "Where datasets are stored. Default: TFDS's own directory.")
    ]


class _Shaping(TypedDict, total=False):
    image_size: Annotated[
        Size | None, Option(None, "Store the images stretched to this (height, width).")
    ]
    color_mode: Annotated[ColorMode, Option("rgb", "Store colour or grey.")]
    fast_decode: Annotated[
        bool, Option(True, "Decode large JPEGs at a smaller scale when storing them resized.")
    ]
    seed: Annotated[int | None, Option(None, "Acts as `split_seed`, where that is not given.")]


class BuildOptions(_BuildOnly, _Shaping):
    """What is stored. Each set of them gives a dataset of its own."""


class ExportOptions(_Stored, _Shaping, _DataDir):
    """Without `format`, which there means what is written."""


class OpenOptions(BuildOptions, _DataDir):
    """For functions that take a source or a built dataset."""


class ReadOptions(TypedDict, total=False):
    """How a stored dataset becomes arrays. They never change what is stored."""

    image_size: Annotated[
        Size | None,
        Option(None, "The output's (height, width). Default: the one size that all images have."),
    ]
    patch_size: Annotated[
        Size | None,
        Option(
            None,
            "Crop patches of this (height, width) at the stored resolution: a random one of each "
            "image when shuffled, else a grid that covers it. `image_size` then resizes them.",
        ),
    ]
    color_mode: Annotated[ColorMode | None, Option(None, "Colour or grey. Default: as stored.")]
    interpolation: Annotated[Interpolation, Option("bilinear", "How images are resized.")]
    crop_to_aspect_ratio: Annotated[
        bool, Option(False, "Crop the centre rather than stretch. Targets follow.")
    ]
    pad_to_aspect_ratio: Annotated[
        bool, Option(False, "Pad with black rather than stretch. Targets follow.")
    ]
    label_mode: Annotated[
        Literal["auto"] | LabelMode | None,
        Option("auto", 'The form of the targets: "auto" goes by the task, and None gives none.'),
    ]
    bounding_box_format: Annotated[
        BoxFormat, Option("yxyx", 'In pixels, or with "rel_" in fractions of the size.')
    ]
    max_boxes: Annotated[
        int | None,
        Option(None, "The length to which objects are padded. Default: the most in any image."),
    ]
    min_visibility: Annotated[
        float, Option(0.0, "The share of a box that must stay in view for its object to be kept.")
    ]
    mask_fill: Annotated[
        int | str | None,
        Option(
            None,
            "The class, by id or name, of padding and borders in masks. Default: the class named "
            "background, or else void (255).",
        ),
    ]
    void_classes: Annotated[
        Sequence[int | str] | int | str | None,
        Option(None, "Classes, by id or name, whose pixels become void (255) in masks."),
    ]
    fast_decode: Annotated[
        bool, Option(True, "Decode JPEGs of a megapixel or more at a smaller scale.")
    ]


class AdapterOptions(ReadOptions, _DataDir, _BuildOnly):
    """Reading options, and the build options that apply when a source is given."""


class PredictOptions(AdapterOptions, total=False):
    """How a model's images are read. Those that a call leaves out come from `like`."""

    like: Annotated[
        object,
        Option(
            None, "The dataset that the model was trained on, or its `save_preprocessing` file."
        ),
    ]
    batch_size: Annotated[
        int | None,
        Option(
            None, "Every batch has this size, since the last is padded. Default: as in training."
        ),
    ]
    normalize: Annotated[Normalize | None, Option(None, "As in `keras_dataset`.")]
    augment: Annotated[
        object, Option(None, "Steps that the model needs, in place of those that `like` keeps.")
    ]


class AugmentOptions(TypedDict, total=False):
    random_resized_crop: Annotated[
        tuple[float, float] | None,
        Option(
            None,
            "Before any augment, crop this least to greatest share of the area, such as "
            "(0.35, 1.0). The cache then holds enough resolution for the least.",
        ),
    ]
    mosaic: Annotated[
        float,
        Option(0.0, "The chance that an image is tiled with three others, with boxes and masks."),
    ]
    fuse: Annotated[bool, Option(True, "False runs every layer of augment as Keras runs it.")]
    balance: Annotated[
        bool, Option(False, "Draw the classes equally often, in an epoch of the usual length.")
    ]


class TrainingOptions(AugmentOptions, total=False):
    drop_remainder: Annotated[bool, Option(False, "Give whole batches only.")]


class ExampleOptions(AugmentOptions, AdapterOptions):
    """For random access to single examples."""


class BatchOptions(TrainingOptions, AdapterOptions):
    """For the functions that give batches."""
