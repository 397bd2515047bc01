"""What each value of `normalize` means, as a gain and an offset on pixels in 0..1."""

from typing import get_args

import numpy as np

from tfds_catsdogs.base.choices import choice
from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.imaging import opencv
from tfds_catsdogs.loading.batch import blank
from tfds_catsdogs.model.options import Normalize, NormalizeName

RANGES = {
    "unit": (0.0, 1.0),
    "pixels": (0.0, 255.0),
    "centered": (-0.5, 0.5),
    "symmetric": (-1.0, 1.0),
}
_IMAGENET = ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))


def checked_normalize(normalize: object, channels: int) -> Normalize | None:
    if normalize is None or isinstance(normalize, str):
        if normalize == "imagenet" and channels == 1:
            raise DatasetError("normalize='imagenet' needs color_mode='rgb'.")
        return choice("normalize", normalize, [*get_args(NormalizeName), None])
    try:
        mean, deviation = (np.broadcast_to(np.array(part, float), channels) for part in normalize)  # type: ignore[attr-defined]
    except (TypeError, ValueError):
        mean = deviation = np.zeros(1)
    if not (deviation.min() > 0 and np.abs([mean, deviation]).max() <= 1):
        raise DatasetError(
            f"normalize={normalize!r} is not valid. Give (mean, deviation), each a number or one "
            f"for each of the {channels} channels, on 0..1: divide levels of 255 by 255."
        )
    return tuple(mean.tolist()), tuple(deviation.tolist())


def statistics_of(normalize: Normalize | None) -> tuple[np.ndarray, np.ndarray] | None:
    """The mean and deviation that it takes from pixels in 0..1, unless it is a plain range."""
    found = _IMAGENET if normalize == "imagenet" else normalize
    if not isinstance(found, tuple):
        return None
    return np.array(found[0], np.float32), np.array(found[1], np.float32)


def normalized(images: np.ndarray, normalize: Normalize) -> np.ndarray:
    """From levels of 255, as uint8 or float32."""
    cv2, output = opencv.load(), blank(images.shape, np.float32)
    lines, results = (
        part.reshape(-1, images.shape[2] * images.shape[3]) for part in (images, output)
    )
    if normalize == "standardize":
        for result, image in zip(output, images, strict=True):
            mean, deviation = (
                part.item() for part in cv2.meanStdDev(image.reshape(len(image), -1))
            )
            np.subtract(image, np.float32(mean), out=result)
            result /= max(deviation, image.size**-0.5)
    elif statistics := statistics_of(normalize):
        # Along whole lines, since NumPy is slow over an axis as short as the channels.
        mean, deviation = (np.resize(part, lines.shape[1]) for part in statistics)
        np.multiply(lines, 1 / (255 * deviation), out=results)
        results -= mean / deviation
    else:
        low, high = RANGES[str(normalize)]
        cv2.addWeighted(lines, (high - low) / 255, lines, 0, 0, results, cv2.CV_32F)
        if low:  # In one pass, white would come out a little above the range.
            results += np.float32(low)
    return output


def restored(picture: np.ndarray, normalize: Normalize | None) -> np.ndarray:
    """As uint8, channels last. What "standardize" took is lost, so that is stretched instead."""
    if picture.dtype == np.uint8:
        return picture
    low, high = RANGES.get(str(normalize or "pixels"), (picture.min(), picture.max()))
    unit = (picture.astype(np.float32) - low) / max(high - low, 1e-6)
    if statistics := statistics_of(normalize):
        unit = picture * statistics[1] + statistics[0]
    return np.clip(np.nan_to_num(unit) * 255 + 0.5, 0, 255).astype(np.uint8)
