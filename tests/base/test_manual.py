"""`help()` on a public function is its whole manual."""

import dataclasses
import doctest
import inspect
import re
import typing

import pytest
import tensorflow_datasets as tfds

import tfds_catsdogs
import tfds_roboflow
from tfds_catsdogs import DatasetError, prepare, to_numpy
from tfds_catsdogs.base.manual import defaults_of
from tfds_catsdogs.model.options import BuildOptions
from tfds_catsdogs.preparing import builder_classes

PUBLIC = {name: vars(tfds_catsdogs)[name] for name in tfds_catsdogs.__all__}
FUNCTIONS = [name for name in PUBLIC if inspect.isfunction(PUBLIC[name])]


def test_both_packages_offer_the_same():
    assert {name: vars(tfds_roboflow)[name] for name in tfds_roboflow.__all__} == PUBLIC


@pytest.mark.parametrize("name", FUNCTIONS)
def test_every_option_is_shown_typed_and_explained(name):
    function = PUBLIC[name]
    signature = inspect.signature(function)
    assert not re.search(r"\bAny\b|\*\*", str(signature))
    assert "return" in typing.get_type_hints(function)
    assert "docs/" not in function.__doc__
    explained = re.findall(r"^  (\w+): ", inspect.getdoc(function), re.M)
    for parameter in signature.parameters.values():
        assert parameter.name in explained
        assert parameter.annotation is not parameter.empty


@pytest.mark.parametrize("name", FUNCTIONS)
def test_the_example_runs(name, pets, monkeypatch):
    monkeypatch.chdir(pets.parent)
    names = {**PUBLIC, "tfds": tfds}
    example = doctest.DocTestParser().get_doctest(PUBLIC[name].__doc__, names, name, None, 0)
    failed, tried = doctest.DocTestRunner().run(example)
    assert (failed, tried > 0) == (0, True)


def test_the_shown_defaults_are_the_builders_own():
    real = {
        field.name: field.default
        for kind in builder_classes().values()
        for field in dataclasses.fields(kind.builder_config_cls)
        if field.name in kind.builder_config_cls.option_names()
    }
    shown = defaults_of(BuildOptions)
    assert real.keys() - shown.keys() == {"source"}
    assert shown.keys() - real.keys() == {"beam_options", "file_format", "num_shards", "overwrite"}
    assert {name for name in real.keys() & shown.keys() if real[name] != shown[name]} == {"seed"}


def test_passing_every_default_changes_nothing(pets):
    builder = prepare(pets)
    assert prepare(pets, **defaults_of(BuildOptions)).data_dir == builder.data_dir
    assert len(to_numpy(builder, splits=None, salvage=False)[0]) == 16


def test_an_unknown_option_gets_the_nearest_name(sample):
    with pytest.raises(DatasetError, match=r"to_numpy has no option 'lable_mode'.*'label_mode'"):
        to_numpy(sample, lable_mode="int")
