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
        Option(
            None,
            "The classes to use, in the order of their ids. Default: the source's own class "
            "list, or else all classes in sorted order.",
        ),
    ]
    splits: Annotated[
        Mapping[str, float] | None,
        Option(
            None,
            'The fraction of the images for each split, such as `{"train": 0.9, "test": 0.1}`, '
            "for a source that has no splits of its own. Default: 80% train and 20% test.",
        ),
    ]
    split_seed: Annotated[
        int | None,
        Option(None, "The seed that decides which images go into which split. Default: 0."),
    ]
    resplit: Annotated[
        bool,
        Option(
            False,
            "Whether to merge the source's own splits and split the images again. The splits "
            "keep their proportions unless you give `splits`.",
        ),
    ]
    folds: Annotated[
        int | None,
        Option(
            None,
            "The number of cross-validation folds to divide train into. The function `folds` "
            "returns them.",
        ),
    ]
    fixes: Annotated[
        Path | Mapping[str, object] | None,
        Option(
            None,
            "Corrections to apply without editing the source: a YAML file or a dict with any of "
            "the keys `exclude`, `relabel`, `rename`, `move` and `keep`. The result of `report` "
            "can draft one.",
        ),
    ]
    based_on: Annotated[
        tfds.core.DatasetBuilder | Path | None,
        Option(
            None,
            "An earlier build or published version of this dataset. Its images stay in their "
            "splits, and its classes keep their ids.",
        ),
    ]
    new_images: Annotated[
        NewImages,
        Option(
            "split",
            'What to do with images that `based_on` does not have. `"split"` divides them among '
            'the splits. `"train"` puts them all into train, and drops those that duplicate, or '
            "are related to, a validation or test image.",
        ),
    ]
    storage: Annotated[
        Storage,
        Option(
            "encoded",
            '`"encoded"` stores compressed images. `"raw"` stores uint8 pixels, and needs '
            "`image_size`.",
        ),
    ]
    on_error: Annotated[
        OnError,
        Option(
            "skip",
            'What to do with a bad file. `"skip"` leaves it out and lists it in the report. '
            '`"raise"` stops the build.',
        ),
    ]
    duplicates: Annotated[
        Duplicates,
        Option(
            "keep",
            "What to do with duplicates and related images (those of one subject or scene). "
            '`"keep"` keeps them all. `"group"` puts each such group into one split, when the '
            'build makes the splits. `"drop"` does the same, and keeps only one image of each '
            'set of duplicates. `"drop_leaks"` also groups them, and removes from train any '
            "duplicate of a validation or test image.",
        ),
    ]
    group_by: Annotated[
        str | None,
        Option(
            None,
            "A regular expression that is searched for in each file name. Images with the same "
            'match stay in one split; for example, `"(.+)_frame"` keeps the frames of a video '
            "together.",
        ),
    ]
    limits: Annotated[
        Mapping[str, float] | None,
        Option(
            None,
            'Overrides for the safety limits on a source, such as `{"max_pixels": 5e8}`. The '
            "keys are `max_pixels`, `max_picture_bytes`, `max_annotation_bytes`, `max_nesting`, "
            "`max_expansion`, `max_archive_files`, `max_bad_fraction` and `max_bad_files`.",
        ),
    ]
    task: Annotated[
        TaskName | None,
        Option(
            None,
            'The task to build the dataset for, such as `"detection"` for a source with '
            "polygons. Default: the task that keeps the most of the annotations.",
        ),
    ]
    label_from: Annotated[
        LabelFrom | None,
        Option(
            None,
            'Turns a detection source into a classification dataset. `"largest_object"` labels '
            'each image by its largest object. `"object_crops"` makes one cropped image of each '
            "object.",
        ),
    ]
    annotation_frame: Annotated[
        AnnotationFrame,
        Option(
            "auto",
            "Which version of an image the annotations refer to, if the build cannot tell. For "
            'an image with an EXIF rotation, give `"upright"` (after rotation) or `"stored"` '
            '(before it). If an annotation file gives the wrong image size, give `"declared"` '
            '(that size) or `"actual"` (the real size).',
        ),
    ]
    labels: Annotated[
        LabelPlace | Path | Rows | None,
        Option(
            "auto",
            'Where the labels are. `"auto"` detects it. `"folders"` uses the folder names, even '
            'if there are annotation files; `"names"` uses the file names; and `"csv"` uses a '
            "table or list in the source. You can also give the labels as the path of a table, a "
            "DataFrame, rows or a dict, with file names relative to the source. In the functions "
            "that read images, `None` reads them without labels, for prediction.",
        ),
    ]
    label_column: Annotated[
        str | None,
        Option(
            None,
            "The column of a table or DataFrame that holds the labels, or several columns "
            "separated by commas. If the source has several folders of masks, it selects one of "
            "them.",
        ),
    ]
    encoding: Annotated[
        str | None,
        Option(
            None, 'The encoding of text files and file names that are not Unicode, such as `"gbk"`.'
        ),
    ]
    image_key: Annotated[
        str | None,
        Option(None, "For TFRecords, the feature key that holds the image. Default: detected."),
    ]
    label_key: Annotated[
        str | None,
        Option(
            None,
            'For TFRecords, the feature key that holds the label, or `""` for no labels. '
            "Default: detected.",
        ),
    ]
    shape: Annotated[
        tuple[int, ...] | None,
        Option(
            None,
            "For TFRecords of raw pixels, `(height, width)` or `(height, width, channels)`. "
            "Default: detected.",
        ),
    ]
    dtype: Annotated[
        Dtype | None,
        Option(None, "For TFRecords of raw pixels, the data type of the bytes. Default: detected."),
    ]
    channels_first: Annotated[
        bool | None,
        Option(
            None,
            "For TFRecords of raw pixels, whether they are stored as "
            "`(channels, height, width)`, as in CIFAR. Default: detected.",
        ),
    ]
    channel_order: Annotated[
        ChannelOrder,
        Option(
            "rgb",
            'For TFRecords, the order of the colour channels. Give `"bgr"` if OpenCV wrote the '
            "pixels.",
        ),
    ]
    value_range: Annotated[
        ValueRange | None,
        Option(
            None,
            "The `(black, white)` pixel values, for converting TFRecords and images of more than "
            '8 bits to uint8. `"per_image"` scales each image by its own range. Default: one '
            "range, chosen from all the images.",
        ),
    ]
    salvage: Annotated[
        bool,
        Option(
            False,
            "For TFRecords, whether to keep the intact records of a damaged file instead of "
            "stopping.",
        ),
    ]
    file_format: Annotated[
        FileFormat | None,
        Option(None, 'The file format in which TFDS stores the dataset. Default: `"tfrecord"`.'),
    ]
    num_shards: Annotated[
        int | None,
        Option(None, "The number of files to store each split in. Default: TFDS decides."),
    ]
    overwrite: Annotated[
        bool, Option(False, "Whether to rebuild from scratch even if nothing has changed.")
    ]
    beam_options: Annotated[
        Sequence[str] | None,
        Option(
            None,
            'Apache Beam flags, such as `["--runner=DirectRunner"]`. If you give them, Beam '
            "workers read and write the images.",
        ),
    ]


class _BuildOnly(_Stored, total=False):
    format: Annotated[
        AnnotationFormat | None,
        Option(
            None,
            'The annotation format of the source, such as `"coco"` or `"yolo"`. Default: detected.',
        ),
    ]


class _DataDir(TypedDict, total=False):
    data_dir: Annotated[
        Path | None,
        Option(
            None,
            "The folder where built datasets are stored. Default: TFDS's data directory, usually "
            "`~/tensorflow_datasets`.",
        ),
    ]


class _Shaping(TypedDict, total=False):
    image_size: Annotated[
        Size | None,
        Option(
            None,
            "Store the images resized to this `(height, width)`, without keeping the aspect "
            "ratio. Default: each image keeps its size.",
        ),
    ]
    color_mode: Annotated[
        ColorMode, Option("rgb", 'Whether to store the images as `"rgb"` or `"grayscale"`.')
    ]
    fast_decode: Annotated[
        bool,
        Option(
            True,
            "Whether to decode large JPEGs at a reduced scale before resizing them. It is "
            "faster, and changes the pixels slightly.",
        ),
    ]
    seed: Annotated[
        int | None,
        Option(None, "Another name for `split_seed`. It is used if `split_seed` is not given."),
    ]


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
        Option(
            None,
            "The `(height, width)` to resize the images to. The aspect ratio is not kept unless "
            "you set `crop_to_aspect_ratio` or `pad_to_aspect_ratio`. Default: the stored size, "
            "if all images have the same one.",
        ),
    ]
    patch_size: Annotated[
        Size | None,
        Option(
            None,
            "Read crops of this `(height, width)` at the stored resolution, instead of whole "
            "images. A shuffled dataset gives one random crop of each image, and an unshuffled "
            "one gives a grid of crops that covers it. `image_size` then resizes the crops.",
        ),
    ]
    color_mode: Annotated[
        ColorMode | None,
        Option(
            None, 'Whether to return `"rgb"` or `"grayscale"` images. Default: as they are stored.'
        ),
    ]
    interpolation: Annotated[
        Interpolation, Option("bilinear", "The method for resizing images, as in Keras.")
    ]
    crop_to_aspect_ratio: Annotated[
        bool,
        Option(
            False,
            "Whether to keep the aspect ratio by cropping the centre of each image. Boxes, masks "
            "and keypoints are adjusted to match.",
        ),
    ]
    pad_to_aspect_ratio: Annotated[
        bool,
        Option(
            False,
            "Whether to keep the aspect ratio by padding each image with black. Boxes, masks and "
            "keypoints are adjusted to match.",
        ),
    ]
    label_mode: Annotated[
        Literal["auto"] | LabelMode | None,
        Option(
            "auto",
            'The form of the targets: `"int"` for class ids, `"categorical"` for one-hot '
            'vectors, `"binary"`, `"multi_hot"`, `"boxes"`, `"mask"`, or `"float"` for '
            'regression. `"auto"` chooses by the task, and `None` returns only the images.',
        ),
    ]
    bounding_box_format: Annotated[
        BoxFormat,
        Option(
            "yxyx",
            'The order of the coordinates of a box, such as `"xyxy"` or `"center_xywh"`. They '
            "are in pixels, or in fractions of the image size if the name starts with `rel_`.",
        ),
    ]
    max_boxes: Annotated[
        int | None,
        Option(
            None,
            "The number of objects that every example is padded to. Default: the largest number "
            "in any image.",
        ),
    ]
    min_visibility: Annotated[
        float,
        Option(
            0.0,
            "The fraction of a box that must remain in the image, after cropping or "
            "augmentation, for its object to be kept.",
        ),
    ]
    mask_fill: Annotated[
        int | str | None,
        Option(
            None,
            "The class, by id or name, that fills the padding and borders added to masks. "
            "Default: the class named `background`, or else void (255), which the loss should "
            "ignore.",
        ),
    ]
    void_classes: Annotated[
        Sequence[int | str] | int | str | None,
        Option(
            None,
            "The classes, by id or name, to ignore in masks. Their pixels get the void id, 255.",
        ),
    ]
    fast_decode: Annotated[
        bool,
        Option(
            True,
            "Whether to decode JPEGs of a megapixel or more at a reduced scale before resizing "
            "them. It is faster, and changes the pixels slightly.",
        ),
    ]


class AdapterOptions(ReadOptions, _DataDir, _BuildOnly):
    """Reading options, and the build options that apply when a source is given."""


class PredictOptions(AdapterOptions, total=False):
    """How a model's images are read. Those that a call leaves out come from `like`."""

    like: Annotated[
        object,
        Option(
            None,
            "The dataset that the model was trained on, or its file from `save_preprocessing`. "
            "It supplies the class names, and any preprocessing options that you leave out.",
        ),
    ]
    batch_size: Annotated[
        int | None,
        Option(
            None,
            "The number of images to give the model at once. The last batch is padded to this "
            "size. Default: the batch size used in training.",
        ),
    ]
    normalize: Annotated[
        Normalize | None,
        Option(None, "How to scale the pixel values. `keras_dataset` lists the choices."),
    ]
    augment: Annotated[
        object,
        Option(
            None,
            "Preprocessing steps that the model needs. They replace the steps taken from `like`.",
        ),
    ]


class AugmentOptions(TypedDict, total=False):
    random_resized_crop: Annotated[
        tuple[float, float] | None,
        Option(
            None,
            "Crop a random part of each image before `augment`, and resize it. Give the smallest "
            "and largest fraction of the area, such as `(0.35, 1.0)`. The cache keeps enough "
            "resolution for the smallest crop.",
        ),
    ]
    mosaic: Annotated[
        float,
        Option(
            0.0,
            "The probability that an image is tiled with three others (mosaic augmentation), "
            "together with their boxes and masks.",
        ),
    ]
    fuse: Annotated[
        bool,
        Option(
            True,
            "Whether to combine the supported Keras layers in `augment` into one faster step. "
            "`False` lets Keras run every layer itself.",
        ),
    ]
    balance: Annotated[
        bool,
        Option(
            False,
            "Whether to sample all classes equally often. The length of an epoch does not change.",
        ),
    ]


class TrainingOptions(AugmentOptions, total=False):
    drop_remainder: Annotated[
        bool, Option(False, "Whether to drop the last batch if it is smaller than `batch_size`.")
    ]


class ExampleOptions(AugmentOptions, AdapterOptions):
    """For random access to single examples."""


class BatchOptions(TrainingOptions, AdapterOptions):
    """For the functions that give batches."""
