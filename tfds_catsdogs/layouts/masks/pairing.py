"""Finds which images are masks, and whose. Names suggest it, and pixels decide."""

import collections
import dataclasses
import functools
import posixpath
import re

import numpy as np
from PIL import Image

from tfds_catsdogs.base import names, vocabulary
from tfds_catsdogs.base.errors import Fault
from tfds_catsdogs.imaging import images
from tfds_catsdogs.imaging.masks import opacity_of
from tfds_catsdogs.source.tree import Tree

_MASK_WORD = re.compile(
    rf"(?:^|\b|(?<=train)|(?<=val)|(?<=test))(?:{vocabulary.MASK_WORDS})s?(?:\b|class|ids)"
)
_ROLE = (
    rf"(?:(?:{vocabulary.MASK_WORDS}|{vocabulary.IMAGE_WORDS}|{vocabulary.FURTHER_MASK_WORDS})s?)+"
)
_ONLY_ROLE = re.compile(_ROLE)
_ENDING = re.compile(rf"(?:[ _.-]{_ROLE}|[_-](?:[lpm]|manual\d|training|test)|(?<=\d){_ROLE})+$")
_START = re.compile(
    rf"^(?:(?:{vocabulary.MASK_WORDS}|{vocabulary.IMAGE_WORDS})s?[ _.-]?)+(?=[^a-z]|$)|"
    rf"^(?:{vocabulary.MASK_WORDS})s?[_-]"
)
_ROLE_IN_FOLDER = re.compile(
    rf"(?:{vocabulary.MASK_WORDS}|{vocabulary.IMAGE_WORDS}|class|object|ground)s?|[\W_]"
)
_SAMPLES = 3
_SIDE = 256


@dataclasses.dataclass(frozen=True, eq=False)
class Series:
    """Images in one folder whose names have the same affix and suffix."""

    folder: str
    affix: str
    suffix: str
    by_key: dict[str, str]

    @functools.cached_property
    def is_called_mask(self) -> bool:
        """By its affix, or by the nearest folder that is called either mask or image."""
        if _MASK_WORD.search(self.affix) or self.affix in ("l", "p", "m"):
            return True
        for name in self.folder.split("/")[::-1][:3]:
            spelled = " ".join(names.words(name))
            if _MASK_WORD.search(spelled):
                return True
            if re.search(vocabulary.IMAGE_WORDS, spelled):
                break
        return False

    @property
    def is_called_picture(self) -> bool:
        words = names.words(posixpath.basename(self.folder))
        return not self.is_called_mask and any(
            re.fullmatch(f"({vocabulary.IMAGE_WORDS})s?", w) for w in words
        )

    @functools.cached_property
    def place(self) -> tuple[str, ...]:
        """Its folder without the words for its role: `trainannot` is where `train` is."""
        parts = (_ROLE_IN_FOLDER.sub("", part) for part in self.folder.lower().split("/"))
        return tuple(names.split_named(part) or part for part in parts if part)

    @property
    def split(self) -> str | None:
        return next(filter(None, map(names.split_named, reversed(self.place))), None)

    def __str__(self) -> str:
        return posixpath.join(self.folder, f"*{self.affix.replace(' ', '*')}{self.suffix}")


@dataclasses.dataclass(frozen=True)
class Pair:
    pictures: Series
    masks: Series


def series_of(paths: list[str]) -> list[Series]:
    grouped: dict[tuple[str, str, str], dict[str, str]] = collections.defaultdict(dict)
    for path in paths:
        stem = names.fold(names.stem(path)).partition(".rf.")
        # Also `1.jpg.png`, as some tools name a mask.
        start = names.stem(stem[0]) if names.suffix(stem[0]) in images.SUFFIXES else stem[0]
        whole = start + "".join(stem[1:])
        key = _START.sub("", _ENDING.sub("", whole)) or whole
        affix = "" if key == whole else " ".join(names.words(whole.replace(key, " ", 1)))
        folder = path.rpartition("/")[0]
        if folder and _ONLY_ROLE.fullmatch(whole):  # A folder for each image and its mask.
            (folder, key), affix = posixpath.split(folder), whole
        series = grouped[folder, affix, names.suffix(path)]
        series[key if key not in series else path] = path
    return [Series(*identity, by_key) for identity, by_key in grouped.items()]


def find_pairs(tree: Tree) -> list[Pair]:
    """Each series of masks, with the series of images that it fits best."""
    every = series_of(tree.pictures)
    holders = collections.defaultdict(list)
    for series in every:
        for key in series.by_key:
            holders[key].append(series)
    looks = functools.cache(lambda series: _look_like_masks(tree, series))
    pairs = []
    for masks in every:
        keys = list(masks.by_key)[:: len(masks.by_key) // 200 + 1]
        if not any(len(holders[key]) > 1 for key in keys):
            continue
        if not looks(masks) and not (masks.is_called_mask and _is_cut_out(tree, masks)):
            continue
        shared = collections.Counter(other for key in keys for other in holders[key])
        fitting = [
            other
            for other in shared
            if other is not masks
            and _may_belong(other, masks, shared[other] / len(keys))
            and ((looks(masks) and not looks(other)) or _names_tell(other, masks))
        ]
        if fitting:
            best = max(fitting, key=lambda other: _fit(other, masks, shared[other]))
            # Images of one folder may come in several formats.
            alike = [s for s in fitting if (s.folder, s.affix) == (best.folder, best.affix)]
            apart = [s for s in fitting if s.affix == best.affix and not shared_keys(s, best)]
            pairs += [Pair(series, masks) for series in dict.fromkeys([best, *alike, *apart])]
    return [pair for pair in pairs if pair.masks.is_called_mask or _sizes_agree(tree, pair)]


def shared_keys(first: Series, second: Series) -> list[str]:
    return sorted(first.by_key.keys() & second.by_key.keys())


def _may_belong(pictures: Series, masks: Series, share: float) -> bool:
    splits = {pictures.split, masks.split} - {None}
    return len(splits) <= 1 and (masks.is_called_mask or share >= 0.8)


def _names_tell(pictures: Series, masks: Series) -> bool:
    """Drawings are flat too, and `mask` beside `nomask` or `face` is a class."""
    is_placed = pictures.is_called_picture or pictures.place == masks.place
    return masks.is_called_mask and not pictures.is_called_mask and is_placed


def _fit(pictures: Series, masks: Series, shared: int) -> tuple[bool, int, bool, bool, int]:
    common = len(set(pictures.place) & set(masks.place))
    is_plain = not pictures.affix
    return pictures.place == masks.place, common, not pictures.is_called_mask, is_plain, shared


def thumbnail(tree: Tree, path: str) -> tuple[tuple[int, int], np.ndarray] | None:
    """Its size, and its pixels without any blending; None if it is bad."""
    try:
        with images.opened(tree.files[path].load(), tree.limits) as image:
            size = image.size
            image.draft(None, (_SIDE, _SIDE))
            image.thumbnail((_SIDE, _SIDE), Image.Resampling.NEAREST, reducing_gap=None)
            is_plain = image.mode in ("L", "RGB") or image.mode.startswith("I")
            return size, np.atleast_3d(np.asarray(image if is_plain else images.as_rgb(image), int))
    except Fault:
        return None


def _look_like_masks(tree: Tree, series: Series) -> bool:
    paths = list(series.by_key.values())
    found = (thumbnail(tree, path) for path in paths[:: len(paths) // _SAMPLES + 1])
    verdicts = (_is_flat(pixels, series.is_called_mask) for _, pixels in filter(None, found))
    return next(verdicts, False) and all(verdicts)


def _is_cut_out(tree: Tree, series: Series) -> bool:
    """Whether the first is partly transparent, as a photo is whose alpha channel is the mask."""
    try:
        data = tree.files[next(iter(series.by_key.values()))].load()
        with images.opened(data, tree.limits) as image:
            return image.has_transparency_data and np.asarray(opacity_of(image)).min() == 0
    except Fault:
        return False


def _is_flat(pixels: np.ndarray, is_called_mask: bool) -> bool:
    """Few values in large areas, or black and white with the noise of JPEG or soft edges."""
    is_grey = (np.ptp(pixels, axis=-1) < 12).all()
    if is_grey and ((pixels < 32) | (pixels > 223)).mean() > 0.93:
        return True
    if is_grey and is_called_mask and _has_sharp_areas(pixels[..., 0]):
        return True
    values = pixels @ (1 << 8 * np.arange(pixels.shape[-1]))
    counts = np.sort(np.unique(values, return_counts=True)[1])
    has_areas = is_called_mask or (values[:, 1:] == values[:, :-1]).mean() > 0.7
    return bool(has_areas and counts[-40:].sum() >= 0.97 * values.size)


def _has_sharp_areas(grey: np.ndarray) -> bool:
    """As numbered objects have, however many. A photo has no areas, and a depth map few jumps."""
    steps = np.abs(np.concatenate([np.diff(grey, axis=axis).ravel() for axis in (0, 1)]))
    is_inside = (grey[:, 1:] == grey[:, :-1])[grey[:, 1:] > 0]
    return bool(
        is_inside.sum() > 0.5 * is_inside.size and (steps > 2).sum() > 0.3 * (steps > 0).sum()
    )


def _sizes_agree(tree: Tree, pair: Pair) -> bool:
    keys = shared_keys(pair.pictures, pair.masks)[:_SAMPLES]
    sides = [[thumbnail(tree, s.by_key[key]) for s in (pair.pictures, pair.masks)] for key in keys]
    return len(keys) == _SAMPLES and all(a and b and a[0] == b[0] for a, b in sides)
