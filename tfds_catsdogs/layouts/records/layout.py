"""Works out which key holds the images, and how their pixels are laid out."""

import collections
import dataclasses
from collections.abc import Iterable, Iterator

import numpy as np

from tfds_catsdogs.base import vocabulary
from tfds_catsdogs.base.errors import Fault, LayoutError
from tfds_catsdogs.base.messages import some
from tfds_catsdogs.imaging import images
from tfds_catsdogs.layouts.records import pixels, shapes, streams, values
from tfds_catsdogs.layouts.records.pixels import PixelLayout
from tfds_catsdogs.layouts.records.shapes import Shape
from tfds_catsdogs.layouts.records.streams import Features, RecordRef
from tfds_catsdogs.layouts.records.survey import KeySummary, Survey
from tfds_catsdogs.model.config import BuildConfig
from tfds_catsdogs.source.tree import Tree

_FEWEST_VALUES = 16
_MOST_LENGTHS = 200


def require_key(survey: Survey, option: str, key: str) -> str:
    if key not in survey.keys:
        raise LayoutError(
            f"{option}={key!r} is not in the records. They hold:\n{survey.describe_keys()}"
        )
    return key


def find_image_key(survey: Survey, config: BuildConfig) -> str:
    if config.image_key is not None:
        return require_key(survey, "image_key", config.image_key)

    def rank(key: str, summary: KeySummary) -> tuple[bool, bool, bool, bool]:
        words = set(values.words(key))
        named = bool(words & vocabulary.IMAGE_KEYS)
        return (
            not words & vocabulary.NOT_IMAGE_KEYS,
            summary.encoded * 2 > summary.present,
            named,
            bool(words & vocabulary.WEAK_IMAGE_KEYS),
        )

    ranks = {
        key: rank(key, summary) for key, summary in survey.keys.items() if _may_be_image(summary)
    }
    best = [key for key in ranks if ranks[key] == max(ranks.values())]
    if len(best) > 1:
        # A one-hot label can be long too, but images are far longer.
        sizes = {
            key: max(survey.keys[key].counts[1], survey.keys[key].byte_lengths[1]) for key in best
        }
        best = [key for key in best if sizes[key] * 8 > max(sizes.values())]
    if len(best) != 1:
        problem = f"{some(best)} could each hold the images" if best else "no key holds images"
        raise LayoutError(
            f"{some(survey.paths, 2)}: {problem}. The records hold:\n{survey.describe_keys()}",
            [{"image_key": key} for key in best],
        )
    return best[0]


def _may_be_image(summary: KeySummary) -> bool:
    if "bytes" not in summary.kinds:
        return summary.counts[1] >= _FEWEST_VALUES
    is_text = (
        summary.scalars.total() * 2 > summary.present or summary.byte_lengths[1] < _FEWEST_VALUES
    )
    return summary.counts[1] == 1 and (summary.encoded > 0 or not is_text)


def _size_keys(survey: Survey) -> tuple[str, ...]:
    def named(wanted: set[str], counts: Iterable[int]) -> list[str]:
        return sorted(
            (
                key
                for key, summary in survey.keys.items()
                if set(values.words(key)[-1:]) & wanted
                and not set(values.words(key)) & vocabulary.NOT_IMAGE_KEYS
                and "bytes" not in summary.kinds
                and summary.counts[1] in counts
            ),
            key=len,
        )[:1]

    pair = named(vocabulary.HEIGHT_KEYS, [1]) + named(vocabulary.WIDTH_KEYS, [1])
    return tuple(pair if len(pair) == 2 else named(vocabulary.SHAPE_KEYS, [2, 3]))


def _channels_key(survey: Survey) -> str | None:
    named = (key for key in survey.keys if set(values.words(key)[-1:]) & vocabulary.CHANNEL_KEYS)
    return next(
        (
            k
            for k in named
            if set(survey.keys[k].scalars) & {1, 2, 3, 4}
            and not set(values.words(k)) & vocabulary.NOT_IMAGE_KEYS
        ),
        None,
    )


def _is_base64(sample: list[Features], key: str) -> bool:
    cells = [cell for features in sample for cell in values.listed(features, key)[:1]]
    return sum(isinstance(cell, bytes) and values.is_base64(cell) for cell in cells) * 2 > len(
        cells
    )


def infer_layout(tree: Tree, survey: Survey, config: BuildConfig) -> PixelLayout:
    key = find_image_key(survey, config)
    sample = survey.sample
    layout = PixelLayout(
        key,
        size_keys=_size_keys(survey),
        channels_key=_channels_key(survey),
        is_base64=_is_base64(sample, key),
        channels_first=bool(config.channels_first),
        bgr=config.channel_order == "bgr",
        max_pixels=tree.limits.max_pixels,
    )
    if config.shape:
        layout = _with_given_shape(layout, config.shape, config.channels_first)
        layout = dataclasses.replace(layout, channels_key=None)
    raw = [
        c
        for c, _ in _contents(layout, sample)
        if isinstance(c, bytes) and c and not images.sniff(c)
    ]
    # A few unrecognised images among encoded ones are broken, not raw.
    if config.dtype or (raw and (len(raw) * 2 > len(sample) or _fill_their_size(layout, sample))):
        layout = dataclasses.replace(
            layout, dtype=config.dtype or _dtype(layout, sample, raw, config)
        )
    arrays = [(c, f) for c, f in _contents(layout, sample) if isinstance(c, np.ndarray)]
    if not arrays:
        tree.ledger.note(f"Images are encoded files in {key!r}.")
        return layout
    if layout.size_keys and not layout.size:
        layout = _check_size_keys(tree, layout, arrays, config)
    sized = [(c.ravel(), shape) for c, f in arrays if (shape := _known_shape(layout, c, f))]
    if config.shape and not sized:
        raise LayoutError(
            f"shape={config.shape} does not fit {key!r}, which has {arrays[0][0].size:,} "
            f"{arrays[0][0].dtype} values. Correct shape=, or give dtype=."
        )
    if sized and all(content.ndim < 2 for content, _ in arrays):
        layout = _with_order(tree, layout, sized, config)
    layout = _with_whole_pass(tree, survey, layout, config, [content for content, _ in arrays])
    found = {shape for c, f in arrays if (shape := _known_shape(layout, c, f))}
    tree.ledger.note(
        f"Images are {arrays[0][0].dtype} values in {key!r}, read as "
        f"{config.channel_order.upper()} "
        f"with {some(sorted(found), 2)} and value_range={layout.value_range!r}."
    )
    return layout


def _contents(
    layout: PixelLayout, sample: Iterable[Features]
) -> Iterator[tuple[bytes | np.ndarray, Features]]:
    for features in sample:
        try:
            yield layout.content(features), features
        except Fault:
            continue  # The check reports it, with its record number.


def _known_shape(layout: PixelLayout, content: np.ndarray, features: Features) -> Shape | None:
    try:
        return layout.shape_of(content, features)
    except Fault:
        return None


def _with_given_shape(
    layout: PixelLayout, shape: tuple[int, ...], first: bool | None
) -> PixelLayout:
    if len(shape) == 3 and shape[0] <= 4 < shape[2]:
        return dataclasses.replace(
            layout, size=(shape[1], shape[2]), channels_first=first is not False
        )
    return dataclasses.replace(layout, size=(shape[0], shape[1]))


def _bytes_per_pixel(layout: PixelLayout, sample: list[Features]) -> list[float]:
    return [
        len(content) / (size[0] * size[1])
        for content, features in _contents(layout, sample)
        if isinstance(content, bytes) and not images.sniff(content)
        if (size := layout.size or layout.stored_size(features))
    ]


def _fill_their_size(layout: PixelLayout, sample: list[Features]) -> bool:
    return any(ratio in (1, 3, 4) for ratio in _bytes_per_pixel(layout, sample))


def _dtype(
    layout: PixelLayout, sample: list[Features], raw: list[bytes], config: BuildConfig
) -> str:
    """What the bytes look like, unless a known size rules that out."""
    dtype = pixels.infer_dtype(raw)
    ratios = _bytes_per_pixel(layout, sample)
    if ratios:
        ratio = collections.Counter(ratios).most_common(1)[0][0]
        given = config.shape if config.shape and len(config.shape) == 3 else None
        channels = [given[0 if given[0] <= 4 < given[2] else 2]] if given else []
        channels = channels or layout.stored_channels(sample[0]) or [1, 3, 4]
        for option in (dtype, "uint8", "uint16", "float32", "float64"):
            if ratio / np.dtype(option).itemsize in channels:
                return option
    return dtype


def _check_size_keys(
    tree: Tree, layout: PixelLayout, arrays: list[tuple[np.ndarray, Features]], config: BuildConfig
) -> PixelLayout:
    options = [layout]
    if len(layout.size_keys) == 1 and config.channels_first is None:
        sizes = values.listed(arrays[0][1], layout.size_keys[0])
        if len(sizes) == 3 and sizes[0] <= 4 < sizes[2]:
            options.insert(0, dataclasses.replace(layout, channels_first=True))
    for option in options:
        if any(_known_shape(option, content, features) for content, features in arrays):
            return option
    if any(
        layout.stored_channels(f)
        and _known_shape(dataclasses.replace(layout, channels_key=None), c, f)
        for c, f in arrays
    ):
        raise LayoutError(
            f"{layout.key!r} fills the stored size only with another number of channels than "
            f"{layout.channels_key!r} gives. Pass dtype=, or shape=(height, width, channels)."
        )
    # Scripts often store the size that an image had before they resized it.
    tree.ledger.note(f"{' and '.join(layout.size_keys)} do not fit the pixels, and were not used.")
    return dataclasses.replace(layout, size_keys=())


def _with_order(
    tree: Tree, layout: PixelLayout, sized: list[tuple[np.ndarray, Shape]], config: BuildConfig
) -> PixelLayout:
    """With a known size, the pixels still tell the channel order, and swapped size fields."""
    counts = collections.Counter(shape for _, shape in sized)
    usual = max(
        counts, key=lambda shape: (shape.channels > 1, shape.height != shape.width, counts[shape])
    )
    options = [usual]
    if config.channels_first is None and not layout.channels_first and usual.channels > 1:
        options.append(usual._replace(channels_first=True))
    if layout.size is None and usual.height != usual.width:
        options += [shape._replace(height=shape.width, width=shape.height) for shape in options]
    ranked, is_decisive = shapes.infer([c for c, shape in sized if shape == usual], options)
    if not is_decisive:
        return layout
    swapped = ranked[0].height != usual.height
    if swapped:
        tree.ledger.note("The stored height and width were swapped back: the pixels show it.")
    return dataclasses.replace(layout, channels_first=ranked[0].channels_first, swap_sizes=swapped)


def _with_whole_pass(
    tree: Tree, survey: Survey, layout: PixelLayout, config: BuildConfig, sample: list[np.ndarray]
) -> PixelLayout:
    """Settles what no sample can: the range of all values, and every length without a size."""
    low, high = np.inf, -np.inf
    unsized: dict[int, list[RecordRef]] = collections.defaultdict(list)
    for ref in survey.records:
        for content, features in _contents(layout, [streams.parse(ref.file.load())]):
            if isinstance(content, bytes) or not content.size:
                continue
            if np.isfinite(least := float(content.min())) and np.isfinite(
                most := float(content.max())
            ):
                low, high = min(low, least), max(high, most)
            has_size = layout.size or layout.stored_size(features)
            if not has_size and not pixels.tensor_shape(content, False):
                unsized[content.size].append(ref)
    where = f"{some(survey.paths, 2)}, key {layout.key!r}"
    layout = dataclasses.replace(
        layout, inferred=_infer_shapes(tree, layout, unsized, config, where)
    )
    if config.value_range is not None:
        return dataclasses.replace(layout, value_range=config.value_range)
    some_values = np.concatenate(
        [content.ravel()[:: content.size // 20_000 + 1] for content in sample]
    )
    span, is_exact = pixels.infer_range(low, high, some_values, where)
    if not is_exact:
        tree.ledger.note(
            "The pixel values lie between 8-bit steps, as after a resize, and were rounded."
        )
    return dataclasses.replace(layout, value_range=span)


def _infer_shapes(
    tree: Tree,
    layout: PixelLayout,
    unsized: dict[int, list[RecordRef]],
    config: BuildConfig,
    where: str,
) -> dict[int, Shape]:
    if len(unsized) > _MOST_LENGTHS:
        raise LayoutError(
            f"{where}: the images have {len(unsized)} different lengths and no stored size. "
            "Write the records again with height and width, or as encoded images."
        )
    total = sum(map(len, unsized.values()))
    inferred: dict[int, Shape] = {}
    for count, refs in sorted(unsized.items(), key=lambda pair: -len(pair[1])):
        siblings = [s._replace(channels=c) for s in inferred.values() for c in (1, 3, 4)]
        if fitting := [s for s in siblings if s.height * s.width * s.channels == count]:
            inferred[count] = fitting[0]  # Grey among colour, or the reverse.
            continue
        if inferred and len(refs) < 0.05 * total and len(unsized) < total / 4:
            continue  # An odd record out is damaged; the check lists it.
        most = max(2, min(32, 16_000_000 // count))
        spread = refs[:: -(-len(refs) // most)]
        found = list(_contents(layout, (streams.parse(ref.file.load()) for ref in spread)))
        channels = layout.stored_channels(found[0][1]) or [1, 3, 4]
        options = [
            shape
            for shape in shapes.candidates(count)
            if shape.channels in channels
            if config.channels_first in (None, shape.channels_first) or shape.channels == 1
        ]
        ranked, is_decisive = shapes.infer([np.ravel(content) for content, _ in found], options)
        if is_decisive:
            inferred[count] = ranked[0]
            tree.ledger.note(f"No size is stored; inferred {ranked[0]} from the pixels.")
        elif not inferred:
            listed = "".join(f"\n  {shape}" for shape in ranked[:8])
            raise LayoutError(
                f"{where}: no size is stored, and the {count:,} values of each image do not show "
                "their shape decisively. Pass shape=(height, width, channels)."
                + (f" Candidates:{listed}" if ranked else "")
            )
    return inferred
