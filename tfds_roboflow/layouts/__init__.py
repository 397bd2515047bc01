"""The layouts that are Roboflow's own, and all that `roboflow_local` reads."""

from tfds_catsdogs.layouts import registry
from tfds_catsdogs.layouts.annotations.common import format_layout
from tfds_roboflow.layouts import keras_text, mask, multiclass

LAYOUTS = (
    *registry.TOOL_FORMATS,
    format_layout(keras_text, "keras"),
    format_layout(mask, has_masks=True),
    format_layout(multiclass),
    registry.RECORDS,
    *registry.PLAIN,
)
