import logging
import sys
import warnings

import pytest
import tensorflow_datasets as tfds

from tfds_catsdogs import keras_dataset, prepare, report
from tfds_catsdogs.base import messages


@pytest.fixture
def bars():
    tfds.enable_progress_bar()
    yield
    tfds.disable_progress_bar()


def work(pets):
    report(prepare(pets, overwrite=True))
    keras_dataset(pets)
    messages.notice("a notice")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        messages.warn("a warning")
    return [(str(warning.message), warning.filename) for warning in caught]


def test_all_is_visible_by_default_and_one_switch_silences_it(pets, bars, capsys, caplog):
    assert work(pets) == [("a warning", __file__)]
    shown = capsys.readouterr().err
    for text in ("Checking images", "Generating", "Examining", "Load it", "a notice"):
        assert text in shown
    with caplog.at_level(logging.ERROR, "tfds_catsdogs"):
        assert work(pets) == []
    assert tuple(capsys.readouterr()) == ("", "")
    work(pets)
    assert "Generating" in capsys.readouterr().err


def test_a_notice_reaches_a_log_file_and_the_console_once(tmp_path, monkeypatch, capsys):
    to_file = logging.FileHandler(tmp_path / "log")
    monkeypatch.setattr(logging.root, "handlers", [to_file, logging.StreamHandler(sys.stderr)])
    messages.notice("100% \x1b[31m")
    to_file.close()
    assert capsys.readouterr().err == (tmp_path / "log").read_text() == "100% \\x1b[31m\n"


def test_quiet_keeps_results_and_errors(command, pets, capsys):
    assert command("export", pets, "-o", pets.with_suffix(".npz"), "--quiet") == 0
    assert command("build", "nowhere", "-q") == 2
    out, err = capsys.readouterr()
    assert out.startswith("Wrote 20 images")
    assert [line[:6] for line in err.splitlines()] == ["error:"]
