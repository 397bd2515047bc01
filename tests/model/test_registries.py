"""What is spelled out for type checkers agrees with what is registered."""

import typing

from tfds_catsdogs import report
from tfds_catsdogs.export import FORMATS as EXPORTS
from tfds_catsdogs.export.exporting import ExportName
from tfds_catsdogs.model.options import AnnotationFormat
from tfds_catsdogs.model.samples import TaskName
from tfds_catsdogs.model.tasks import TASKS
from tfds_catsdogs.reporting.data import Report
from tfds_roboflow.layouts import LAYOUTS


def test_tasks():
    assert typing.get_args(TaskName) == tuple(TASKS)


def test_formats():
    named = {layout.option.get("format", "folder") for layout in LAYOUTS}
    assert set(typing.get_args(AnnotationFormat)) == named


def test_report_keys(sample):
    assert list(report(sample)) == list(typing.get_type_hints(Report))


def test_exports():
    assert typing.get_args(ExportName) == tuple(EXPORTS)
