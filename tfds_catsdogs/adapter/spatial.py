"""Resizes pictures as Keras does, and moves boxes, points and masks along with them."""

import tensorflow as tf

from tfds_catsdogs.adapter.reading import Reading

OBJECT_COLUMNS = ("labels", "boxes", "keypoints", "corners", "mask_rows", "outline")


class Fit:
    """How one picture gets to the output size: stretched, cropped or padded."""

    def __init__(self, pixels: tf.Tensor, reading: Reading) -> None:
        self._reading = reading
        self._inner = reading.size
        self._target = tf.constant(reading.size, tf.float32)
        self._source = tf.cast(tf.shape(pixels)[:2], tf.float32)
        if reading.fit == "pad":
            exact = self._source / tf.reduce_max(self._source / self._target)
            self._inner = tf.cast(tf.maximum(exact, 1), tf.int32)
            self._margin = tf.cast(tf.maximum(self._target - exact, 0) / 2, tf.int32)
        self.image = self._resized(pixels, reading.interpolation, reading.channels)

    def mask(self, ids: tf.Tensor) -> tf.Tensor:
        return self._resized(ids, "nearest", 1)

    def _window(self, size: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The start and size of the central crop."""
        kept = tf.clip_by_value(tf.floor(size[::-1] * self._target / self._target[::-1]), 1, size)
        return tf.floor((size - kept) / 2), kept

    def _resized(self, pixels: tf.Tensor, method: str, channels: int) -> tf.Tensor:
        if self._reading.fit == "crop":
            # From its own size: a mask is at full size even when its picture was decoded smaller.
            window = self._window(tf.cast(tf.shape(pixels)[:2], tf.float32))
            start, kept = (tf.cast(part, tf.int32) for part in window)
            pixels = pixels[start[0] : start[0] + kept[0], start[1] : start[1] + kept[1]]
        pixels = tf.image.resize(pixels, self._inner, method)
        if method == "bilinear":
            pixels = tf.cast(pixels + 0.5, tf.uint8)
        elif method != "nearest":
            pixels = tf.saturate_cast(pixels + 0.5, tf.uint8)
        if self._reading.fit == "pad":
            top, left = self._margin[0], self._margin[1]
            pixels = tf.image.pad_to_bounding_box(pixels, top, left, *self._reading.size)
        pixels.set_shape((*self._reading.size, channels))
        return pixels

    def matrix(self) -> tf.Tensor:
        """Takes relative (x, y, 1) in the source to the cropped or padded output."""
        if self._reading.fit == "crop":
            start, kept = self._window(self._source)
            scale, shift = self._source / kept, -start / kept
        else:
            scale = tf.cast(self._inner, tf.float32) / self._target
            shift = tf.cast(self._margin, tf.float32) / self._target
        return tf.convert_to_tensor([[scale[1], 0, shift[1]], [0, scale[0], shift[0]], [0, 0, 1]])


def _project(points: tf.Tensor, matrices: tf.Tensor) -> tf.Tensor:
    homogeneous = tf.concat([points, tf.ones_like(points[..., :1])], -1)
    moved = tf.einsum("bij,bnkj->bnki", matrices, homogeneous)
    return moved[..., :2] / moved[..., 2:]


def move_objects(
    columns: dict[str, tf.Tensor], matrices: tf.Tensor, flips: tf.Tensor | None = None
) -> dict[str, tf.Tensor]:
    """Moves a batch's objects by each picture's matrix; those that leave it become padding.

    `flips` has, for each class, the keypoint that each becomes in a mirror. Objects' masks stay
    where they are, and `mask_rows` follows.
    """
    objects = {key: columns[key] for key in OBJECT_COLUMNS if key in columns}
    box = tf.gather(objects["boxes"], [[1, 0], [3, 0], [3, 2], [1, 2]], axis=2)
    # The first outline is carried along, so that boxes do not grow with each turn. The last box
    # bounds it, since what one frame has cut off does not come back.
    key = "corners" if "corners" in objects else "outline"
    objects[key] = outline = _project(objects.get(key, box), matrices)
    box = _project(box, matrices)
    low = tf.clip_by_value(tf.maximum(tf.reduce_min(outline, 2), tf.reduce_min(box, 2)), 0, 1)
    high = tf.clip_by_value(tf.minimum(tf.reduce_max(outline, 2), tf.reduce_max(box, 2)), 0, 1)
    objects["boxes"] = tf.concat([low[..., ::-1], high[..., ::-1]], -1)
    if "keypoints" in objects:
        points = _project(objects["keypoints"][..., :2], matrices)
        inside = tf.reduce_all((points >= -1e-4) & (points <= 1 + 1e-4), axis=-1, keepdims=True)
        visibility = objects["keypoints"][..., 2:] * tf.cast(inside, tf.float32)
        objects["keypoints"] = tf.concat([points, visibility], -1)
        if flips is not None:
            order = tf.gather(flips, tf.maximum(objects["labels"], 0))
            swapped = tf.gather(objects["keypoints"], order, batch_dims=2)
            mirrors = tf.linalg.det(matrices)[:, None, None, None] < 0
            objects["keypoints"] = tf.where(mirrors, swapped, objects["keypoints"])
    present = (objects["labels"] >= 0) & tf.reduce_all(high - low > 1e-5, axis=-1)
    objects["labels"] = tf.where(present, objects["labels"], -1)
    if "mask_rows" in objects:
        objects["mask_rows"] = tf.where(present, objects["mask_rows"], 0)
    count = present.shape[1]
    order = tf.argsort(tf.range(count) + tf.where(present, 0, count), axis=1)
    moved = {key: tf.gather(values, order, batch_dims=1) for key, values in objects.items()}
    return {**columns, **{key: tf.ensure_shape(moved[key], objects[key].shape) for key in moved}}


def with_mask_rows(columns: dict[str, tf.Tensor]) -> dict[str, tf.Tensor]:
    """For a batch with padded masks, which are too large to reorder at every move."""
    if "masks" not in columns:
        return columns
    numbers = tf.range(columns["labels"].shape[1]) + 1
    return {**columns, "mask_rows": tf.where(columns["labels"] >= 0, numbers, 0)}


def with_masks_in_order(columns: dict[str, tf.Tensor]) -> dict[str, tf.Tensor]:
    if "masks" not in columns:
        return columns
    rows, masks = columns["mask_rows"], columns["masks"]
    ordered = tf.gather(masks, tf.maximum(rows - 1, 0), batch_dims=1)
    ordered *= tf.cast(rows > 0, tf.uint8)[..., None, None]
    return {**columns, "masks": tf.ensure_shape(ordered, masks.shape)}
