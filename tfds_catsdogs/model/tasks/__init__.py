"""One module for each task. It owns the task's features, encoding, decoding and drawing."""

from tfds_catsdogs.model.samples import TaskName
from tfds_catsdogs.model.tasks.classification import Classification
from tfds_catsdogs.model.tasks.detection import Detection
from tfds_catsdogs.model.tasks.instance_segmentation import InstanceSegmentation
from tfds_catsdogs.model.tasks.keypoints import Keypoints
from tfds_catsdogs.model.tasks.multi_label import MultiLabel
from tfds_catsdogs.model.tasks.oriented_boxes import OrientedBoxes
from tfds_catsdogs.model.tasks.regression import Regression
from tfds_catsdogs.model.tasks.semantic_segmentation import SemanticSegmentation
from tfds_catsdogs.model.tasks.task import Task

TASKS: dict[TaskName, Task] = {
    task.name: task
    for task in (
        Classification(),
        MultiLabel(),
        Detection(),
        InstanceSegmentation(),
        Keypoints(),
        OrientedBoxes(),
        SemanticSegmentation(),
        Regression(),
    )
}
