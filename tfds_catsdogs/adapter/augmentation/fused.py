"""Runs neighbouring steps on one picture after another, while it is in the processor's cache."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from tfds_catsdogs.adapter import spatial
from tfds_catsdogs.adapter.augmentation.geometry import Sampling, Warp, forward, warp_into
from tfds_catsdogs.adapter.augmentation.stock import Steps
from tfds_catsdogs.adapter.outputs import NORMALIZED, blank, scale_into
from tfds_catsdogs.imaging import opencv
from tfds_catsdogs.model.samples import Size
from tfds_catsdogs.model.tasks.services import Columns


def _as_opencv_wants(batch: np.ndarray) -> np.ndarray:
    return batch[..., 0] if batch.shape[-1] == 1 else batch


class Fused:
    """Warps that agree on their border become one. OpenCV lets other batches run meanwhile."""

    def __init__(
        self,
        steps: Steps,
        size: Size,
        entropy: Sequence[int],
        flips: tf.Tensor | None,
        value_range: tuple[float, float] | None = None,
    ) -> None:
        """With `value_range`, the pictures come out normalised to it, under `NORMALIZED`."""
        self._range = value_range
        self._steps: Steps = []
        for step in steps:
            last = self._steps[-1] if self._steps else None
            if isinstance(last, Warp) and isinstance(step, Warp) and last.suits(step):
                self._steps[-1] = last.then(step)
            else:
                self._steps.append(step)
        self._warps = [step for step in self._steps if isinstance(step, Warp)]
        self._sizes = [size]
        for warp in self._warps:
            self._sizes.append(warp.size or self._sizes[-1])
        self._entropy, self._flips = list(entropy), flips

    def __call__(self, columns: Columns) -> Columns:
        images = columns["image"]
        if images.dtype != tf.uint8:
            images = tf.saturate_cast(images + 0.5, tf.uint8)
        key = next((key for key in ("mask", "masks") if key in columns and self._warps), None)
        inputs = [columns["seed"], images, *([columns[key]] if key else [])]
        inputs += [columns["mask_rows"]] if key == "masks" else []
        kinds = [tf.float32, tf.float32 if self._range else tf.uint8] + [tf.uint8] * bool(key)
        matrices, pixels, *moved = tf.numpy_function(self._alone, inputs, kinds, stateful=False)
        count, size = images.shape[0], self._sizes[-1]
        columns = {**columns, "image": tf.ensure_shape(pixels, (count, *size, images.shape[-1]))}
        if self._range:
            columns[NORMALIZED] = columns["image"]
        if key:
            shape = (count, *size, 1) if key == "mask" else (count, columns[key].shape[1], *size)
            columns[key] = tf.ensure_shape(moved[0], shape)
        for number in range(len(self._warps) if "boxes" in columns else 0):
            matrix = tf.ensure_shape(matrices[number], (count, 3, 3))
            columns = spatial.move_objects(columns, matrix, self._flips)
        return columns

    def _alone(self, *inputs: np.ndarray) -> list[np.ndarray]:
        with opencv.one_thread:
            return self._batch(*inputs)

    def _batch(
        self,
        seeds: np.ndarray,
        images: np.ndarray,
        masks: np.ndarray | None = None,
        mask_rows: np.ndarray | None = None,
    ) -> list[np.ndarray]:
        random, count = np.random.default_rng([*self._entropy, abs(int(seeds[0]))]), len(images)
        matrices: list[np.ndarray] = []
        draws = []
        for step in self._steps:
            if isinstance(step, Warp):
                matrices.append(step.draw(random, count, self._sizes[len(matrices)]))
            draws.append(
                matrices[-1] if isinstance(step, Warp) else step.draw(random, count).tolist()
            )
        shape = (*self._sizes[-1], images.shape[-1])
        result = blank((count, *shape), np.float32 if self._range else np.uint8)
        spare = _as_opencv_wants(np.empty(shape, np.uint8))
        pairs = zip(_as_opencv_wants(images), _as_opencv_wants(result), strict=True)
        for number, (picture, output) in enumerate(pairs):
            self._picture(picture, spare if self._range else output, [d[number] for d in draws])
            if self._range:
                scale_into(output, spare, *self._range)
        moves = list(map(forward, matrices, self._sizes, self._sizes[1:]))
        made = [np.array(moves, np.float32), result]
        return made if masks is None else [*made, self._masks(masks, mask_rows, matrices)]

    def _picture(self, picture: np.ndarray, output: np.ndarray, values: list) -> None:
        if not isinstance(self._steps[0], Warp):  # The input may be the cache itself.
            own = np.empty_like(picture) if self._warps else output
            np.copyto(own, picture)
            picture = own
        done = 0
        for step, value in zip(self._steps, values, strict=True):
            if isinstance(step, Warp):
                done += 1
                shape = (*self._sizes[done], *picture.shape[2:])
                target = output if done == len(self._warps) else np.empty(shape, np.uint8)
                warp_into(target, picture, value, step.sampling or Sampling())
                picture = target
            else:
                step.apply(picture, value)

    def _masks(
        self, masks: np.ndarray, rows: np.ndarray | None, matrices: Sequence[np.ndarray]
    ) -> np.ndarray:
        """A class mask for each picture; or with `rows`, the masks of the objects that it names."""
        planes = masks[:, None, ..., 0] if rows is None else masks
        present = np.ones((len(masks), 1), int) if rows is None else rows
        for warp, drawn, size in zip(self._warps, matrices, self._sizes[1:], strict=True):
            how = Sampling((warp.sampling or Sampling()).fill_mode, 0, is_nearest=True)
            moved = blank((*planes.shape[:2], *size))
            for picture, place in np.argwhere(present).tolist():
                plane = present[picture, place] - 1
                warp_into(moved[picture, plane], planes[picture, plane], drawn[picture], how)
            planes = moved
        return planes.reshape(len(masks), *self._sizes[-1], 1) if rows is None else planes
