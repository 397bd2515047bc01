"""From a front's options to a pipeline. Every front passes here."""

import dataclasses
import math
import operator
import random
import zlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol, cast, runtime_checkable

import numpy as np
import tensorflow_datasets as tfds

from tfds_catsdogs.adapter.like import Preprocessing, steps_like
from tfds_catsdogs.adapter.pipeline import Pipeline, Seeds, checked_batch_size
from tfds_catsdogs.augment import cautions
from tfds_catsdogs.augment.chain import Chain, steps_in, wants_stored_size
from tfds_catsdogs.augment.tensor_functions import TensorFunctions
from tfds_catsdogs.base.choices import choice, share
from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.base.manual import defaults_of
from tfds_catsdogs.base.messages import warn
from tfds_catsdogs.loading.batch import Batch, Step
from tfds_catsdogs.loading.cache import Cache, cached
from tfds_catsdogs.loading.draws import key_of
from tfds_catsdogs.loading.loader import Loader
from tfds_catsdogs.loading.reading import Readable, Reading, checked_reading
from tfds_catsdogs.loading.rows import DecodedRows
from tfds_catsdogs.loading.sampler import Sampler
from tfds_catsdogs.loading.unlabelled_source import UnlabelledSource
from tfds_catsdogs.model.options import (
    AugmentOptions,
    Normalize,
    OpenOptions,
    ReadOptions,
    TrainingOptions,
)
from tfds_catsdogs.model.samples import Size
from tfds_catsdogs.preparing import Dataset, open_dataset
from tfds_catsdogs.store.dataset import Split, StoredDataset
from tfds_catsdogs.store.rows import names_and_classes


@runtime_checkable
class InputContext(Protocol):
    """What is used of `tf.distribute.InputContext`."""

    @property
    def input_pipeline_id(self) -> int: ...

    @property
    def num_input_pipelines(self) -> int: ...


Worker = tuple[int, int] | InputContext
Augment = Callable[..., object] | Sequence[Callable[..., object]]

# Workers that share out batches or indices by position must all shuffle alike, and nothing shows
# whether a dataset will be distributed.
COMMON_SEED = 1_234_567
_STREAMED_SHUFFLE_BYTES = 32 << 20
_LEAST_STREAMED_REACH = 256


@dataclasses.dataclass(frozen=True)
class Opened:
    stored: Readable
    read: ReadOptions
    varied: AugmentOptions
    like: Preprocessing | None


def opened(dataset: Dataset | Readable, options: Mapping[str, Any], like: Any = None) -> Opened:
    """Opens the dataset with the build options, and gives the other options in full.

    `like` is as `follows_like` hands it on.
    """
    read, varied = (
        {name: options.get(name, usual) for name, usual in defaults_of(kind).items()}
        for kind in (ReadOptions, TrainingOptions)
    )
    build = {name: value for name, value in options.items() if name not in {*read, *varied}}
    stored: Readable
    if isinstance(dataset, StoredDataset | UnlabelledSource):
        stored = dataset
    elif options.get("labels", "auto") is None:
        stored = UnlabelledSource(dataset, build, like.model if like else None)
    else:
        if build.get("storage") == "raw":  # Only raw storage needs the size in the build too.
            build["image_size"] = read["image_size"]
        stored = open_dataset(dataset, cast(OpenOptions, build))
    return Opened(stored, cast(ReadOptions, read), cast(AugmentOptions, varied), like)


def pipeline_of(
    source: Opened,
    split: Split,
    *,
    normalize: Normalize | None,
    augment: object,
    shuffle: bool = False,
    seed: int | None = None,
    unseeded_order: int | None = None,
    cache: Cache = False,
    worker: Worker | None = None,
    with_names: bool = False,
    batch_size: int = 1,
    default_size: Size | None = None,
    has_batches: bool = True,
) -> Pipeline:
    """
    Args:
      unseeded_order: Takes the place of a missing `seed` in shuffling. Default: a random one.
      default_size: What the images are resized to where nothing else sets their size.
      has_batches: False for random access to single examples.
    """
    stored, read, like = source.stored, source.read, source.like
    cache = choice("cache", "auto" if cache is True else cache, ["auto", "memory", "disk", False])
    balance = choice("balance", source.varied["balance"], [True, False])
    if balance and (isinstance(stored, UnlabelledSource) or not stored.task.has_classes):
        raise DatasetError(f"{stored.name} has no classes to balance. Leave balance out.")
    areas = _checked_areas(source.varied["random_resized_crop"])
    steps = list(steps_in(steps_like(like, augment)))
    resizes_first = (
        areas
        or source.varied["mosaic"]
        or read["crop_to_aspect_ratio"]
        or read["pad_to_aspect_ratio"]
    )
    needs_size = bool(resizes_first) or not (steps and wants_stored_size(steps[0]))
    is_default_size = (
        bool(default_size) and needs_size and read["image_size"] is read["patch_size"] is None
    )
    if is_default_size:
        read = {**read, "image_size": default_size}
    split, model = stored.checked_split(split), like.model if like else None
    reading = checked_reading(stored, split, read, normalize, model, needs_size=needs_size)
    if like:
        reading = dataclasses.replace(reading, channels_first=like.channels_first)
    split = _worker_share(stored, split, worker)
    decoded = DecodedRows(stored, split, reading, _decoded_size(stored, reading, areas))

    trial_size = min(checked_batch_size(batch_size), decoded.count)
    # Patches that `like=` passes on are for scoring, so they cover each image in any order.
    is_inherited = like is not None and like.options["patch_size"] == reading.patch_size
    has_random_patches = bool(shuffle or balance) and not is_inherited
    chain = _chain(decoded, steps, areas, source.varied, trial_size, has_random_patches)
    if chain.effects.blends and not has_batches:
        raise DatasetError(
            f"{chain.effects.blends[0]} blends the examples of a batch, and data_source has none. "
            "Use numpy_batches or keras_dataset."
        )
    if is_default_size:
        cautions.about_default_size(chain, stored.name)
    cautions.about_coordinates(chain)
    cautions.about_padding(chain, decoded)
    reading = chain.reading
    if read["max_boxes"] is None:
        reading = dataclasses.replace(
            reading, max_objects=reading.max_objects * chain.objects_factor
        )
    else:
        cautions.about_max_boxes(chain, decoded)

    rows = cached(decoded, cache)
    needs_any_order = balance or chain.reads_others or not has_batches
    is_streamed = rows is decoded and not needs_any_order
    starts = _patch_starts(chain, decoded)
    sampler = _sampler(decoded, starts, bool(shuffle), balance=balance, is_streamed=is_streamed)
    pipeline = Pipeline(
        decoded=decoded,
        loader=Loader(rows, reading, sampler, chain.steps, starts),
        functions=TensorFunctions(chain.functions) if chain.functions else None,
        seeds=_seeds(seed, unseeded_order, steps, split),
        preprocessing=Preprocessing.of(decoded, chain, like, checked_batch_size(batch_size)),
        with_names=with_names,
        is_random=chain.is_random or sampler.is_shuffled,
        is_independent=chain.is_independent,
        is_ordered=chain.is_ordered,
        trial_size=trial_size,
    )
    if needs_any_order:
        pipeline.allow_any_order()
    return pipeline


def _chain(
    decoded: DecodedRows,
    steps: Sequence[object],
    areas: tuple[float, float] | None,
    options: AugmentOptions,
    trial_size: int,
    has_random_patches: bool,
) -> Chain:
    stored, reading = decoded.stored, decoded.reading

    def attempt(steps: Sequence[Step], is_whole_batch: bool) -> Batch:
        return Loader(decoded, reading, Sampler(1), steps).first(
            trial_size if is_whole_batch else 1
        )

    has_sides = reading.label_mode == "boxes" and stored.task.has_sides
    flips = _keypoint_flips(stored, reading) if has_sides else None
    chain = Chain(
        reading,
        decoded.size,
        attempt,
        fuses=choice("fuse", options["fuse"], [True, False]),
        keypoint_flips=flips,
        has_parts=reading.label_mode == "boxes" and bool(stored.task.part_columns),
    )
    if reading.patch_size:
        chain.add_patches(reading.patch_size, is_random=has_random_patches)
    if reading.size:
        if areas:
            chain.add_resized_crop(areas, reading.size)
        chain.add_resize(reading.size)
    if chance := share("mosaic", options["mosaic"]):
        chain.add_mosaic(chance)
    for step in steps:
        chain.add(step)
    if has_sides and flips is None:
        cautions.about_sides(chain, stored.name)
    return chain


def _keypoint_flips(stored: Readable, reading: Reading) -> np.ndarray | None:
    """For each class of the output, the keypoint that each becomes in a mirror."""
    assert isinstance(stored, StoredDataset)
    if not any(known := stored.manifest.keypoint_flips):
        return None
    count = stored.features["objects"]["keypoints"].shape[0]
    flips = np.tile(np.arange(count), (len(reading.classes.names), 1))
    for label, order in zip(reading.classes.ids, known, strict=True):
        if label < len(flips) and len(order) <= count:
            flips[label, : len(order)] = order
    return flips


def _decoded_size(
    stored: Readable, reading: Reading, areas: tuple[float, float] | None
) -> Size | None:
    """For random crops: so that the least one has the output's size, if the images allow."""
    if reading.patch_size or not reading.size:
        return None
    if not areas:
        return reading.size
    height, width = reading.size
    most = math.sqrt(stored.max_pixels / (height * width))
    if common := stored.common_size:
        most = max(common[0] / height, common[1] / width)
    scale = max(1, min(most, 1 / math.sqrt(areas[0])))
    return round(height * scale), round(width * scale)


def _patch_starts(chain: Chain, decoded: DecodedRows) -> np.ndarray | None:
    """The number of each row's first example, and the count of all; None if each row is one."""
    grids = [(patches, covered) for patches, covered in chain.grids if not patches.is_random]
    if not grids:
        return None
    counts = np.ones(decoded.count, np.int64)
    for patches, covered in grids:
        counts *= patches.grid(np.array([covered]) if covered else decoded.sizes()).prod(1)
    return np.append(0, counts.cumsum())


def _sampler(
    decoded: DecodedRows,
    starts: np.ndarray | None,
    shuffle: bool,
    *,
    balance: bool,
    is_streamed: bool,
) -> Sampler:
    stored, starts = decoded.stored, np.arange(decoded.count + 1) if starts is None else starts
    count = int(starts[-1])
    if not isinstance(stored, StoredDataset):
        return Sampler(count, shuffle=shuffle)
    if balance:
        listed = names_and_classes(stored, decoded.split)
        rows = np.repeat(np.arange(decoded.count), np.diff(starts)).tolist()
        return Sampler(count, classes=[listed[row][1] for row in rows])
    if not (is_streamed and decoded.sequential):
        return Sampler(count, shuffle=shuffle)
    record_bytes = stored.info.dataset_size / stored.info.splits.total_num_examples
    reach = max(_LEAST_STREAMED_REACH, int(_STREAMED_SHUFFLE_BYTES / record_bytes))
    lengths = np.diff(starts[np.cumsum([0, *decoded.sequential.shard_lengths])]).tolist()
    return Sampler(count, shuffle=shuffle, shard_lengths=lengths, reach=reach)


def _seeds(seed: Any, unseeded_order: int | None, steps: Sequence[object], split: Split) -> Seeds:
    """The draws follow `seed`; else the steps' own seeds; else Python's, as a Keras layer does."""
    if seed is not None and not hasattr(seed, "__index__"):
        raise DatasetError(f"seed={seed!r} is not valid. Give a whole number.")
    part = zlib.crc32(str(split).encode())  # It differs between workers, so that their draws do.
    if seed is not None:
        return Seeds(key_of(operator.index(seed), part), key_of(operator.index(seed), part))
    own = [one for step in steps if isinstance(one := getattr(step, "seed", None), int)]
    order = random.getrandbits(62) if unseeded_order is None else unseeded_order
    return Seeds(key_of(order, part), key_of(*(own or [random.getrandbits(62)]), part))


def _checked_areas(areas: Any) -> tuple[float, float] | None:
    if areas is None:
        return None
    try:
        least, most = map(float, areas)
    except (TypeError, ValueError):
        least = most = 0
    if not 0 < least <= most <= 1:
        raise DatasetError(
            f"random_resized_crop={areas!r} is not valid. Give the least and greatest share of "
            "the area, such as (0.35, 1.0)."
        )
    return least, most


def _worker_share(stored: Readable, split: Split, worker: Worker | None) -> Split:
    """The split, or one worker's disjoint part of it. Parts differ by at most one example."""
    if worker is not None:
        if isinstance(stored, UnlabelledSource):
            raise DatasetError("worker= needs a built dataset. Give each worker its own list.")
        if isinstance(worker, InputContext):
            worker = (worker.input_pipeline_id, worker.num_input_pipelines)
        is_pair = isinstance(worker, tuple | list) and [type(n) for n in worker] == [int, int]
        if not is_pair or not 0 <= worker[0] < worker[1]:
            raise DatasetError(
                f"worker={worker!r} is not valid. Give (index, count), from index 0."
            )
        split = tfds.even_splits(split, worker[1])[worker[0]]
    if not stored.count(split):
        raise DatasetError(f"{split} holds no example. Take a wider slice, or fewer workers.")
    return split


def warn_if_seed_splits(function: str, stored: Readable, options: Mapping[str, object]) -> None:
    """For functions that read one split: `keras_dataset` reads the other with another meaning."""
    seed = options.get("seed")
    is_split = isinstance(stored, StoredDataset) and stored.manifest.made_splits
    if seed is not None and options.get("split_seed") is None and is_split:
        warn(
            f"In {function}, seed={seed!r} chooses the split, while in keras_dataset and "
            "numpy_batches it only shuffles. Mixing them puts test images into training. Pass "
            f"split_seed={seed!r} to every call instead."
        )
