"""What the command does with catalogs at an address."""

import pathlib
import re
import shlex
import subprocess
import sys
import threading

import pytest
import tensorflow_datasets as tfds

from tests.catalog.serving import SHARD, kept, stalls
from tests.helpers import examples, snapshot


@pytest.mark.slow
def test_a_killed_download_is_never_loaded(entry, server, data_dir, command):
    reached = threading.Event()

    def stalls_and_tells(handler):
        reached.set()
        stalls(handler)

    server.faults[SHARD] = iter([stalls_and_tells])
    arguments = [sys.executable, "-m", "tfds_catsdogs", "download", server.url, "pets"]
    with subprocess.Popen(arguments) as process:
        try:
            assert reached.wait(120)
            assert command("clean") == 0 and ".downloading" in kept(data_dir)
        finally:
            process.kill()
    assert "1.0.0" not in kept(data_dir)
    assert command("clean") == 0 and not kept(data_dir)
    assert len(examples(tfds.builder("team:pets"))) == 20


def test_the_command_downloads_lists_verifies_repairs_and_cleans(
    entry, server, command, capsys, data_dir
):
    assert command("download", server.url, "pets") == 0
    folder = pathlib.Path(capsys.readouterr().out.strip())
    whole = snapshot(folder)
    assert command("list") == 0
    *_, source, call = capsys.readouterr().out.splitlines()
    assert source == f"  source: {server.url}/pets/1.0.0" and len(eval(call)["train"]) == 16
    assert command("verify") == command("verify", folder) == command("verify", server.url) == 0
    (folder / SHARD).write_bytes(b"damaged")
    assert command("verify") == command("verify", data_dir) == 1
    said = capsys.readouterr()
    assert SHARD in said.out
    assert command(*shlex.split(re.search("`tfds-catsdogs (.*)`", said.err)[1])) == 0
    assert snapshot(folder) == whole
    (folder / SHARD).unlink()
    assert len(examples(tfds.builder("team:pets:1.0.0"))) == 20
    assert command("clean") == 0 and snapshot(folder) == whole
    for target in (f"{server.url}/pets", "--all"):
        assert command("download", server.url, "pets:1.0.0") == 0
        assert command("clean", target) == 0 and not kept(data_dir)
    assert command("verify", server.url) == command("download", server.url, "../pets") == 2


def test_the_command_publishes_to_a_store(command, s3, pets, capsys):
    flags = ["--name", "pets", "--catalog", "s3://bucket/shell/"]
    assert command("publish", pets, *flags, "--public-url", "https://example.org/sets/") == 0
    assert capsys.readouterr().out == "Page: s3://bucket/shell/pets/1.0.0/index.html\n"
    assert b'"https://example.org/sets"' in s3.cat_file("bucket/shell/pets/index.md")
    assert command("download", "s3://bucket/shell", "pets") == 0
    assert command("verify", capsys.readouterr().out.strip()) == 0


def test_a_versions_web_address_stands_for_its_folder(entry, server, pets, command, capsys):
    address = f"{server.url}/pets/1.0.0"
    assert command("build", pets, "--based-on", f"{address}/index.html") == 0
    assert command("diff", address, pets) == 0
    assert "no image changed" in capsys.readouterr().out
    assert command("verify", f"{server.url}/index.html") == 0
    assert command("report", f"{server.url}/pets") == 2
    assert command("build", pets, "--based-on", server.url) == 2
