"""What `roikit convert` does to its user's files."""

import os
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import onnx
import onnxruntime
import pytest
import roikit.__main__
import roikit.onnxruntime
from samples import assert_close
from test_onnxruntime_conversion import FEED, save_with_weights


@pytest.fixture(autouse=True)
def model_in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    umask = os.umask(0o022)
    save_with_weights(Path("net.onnx"), "net.bin")
    yield
    os.umask(umask)


@pytest.fixture
def convert(monkeypatch):
    def run(source, target):
        monkeypatch.setattr(sys, "argv", ["roikit", "convert", source, target])
        return roikit.__main__.main()

    return run


@pytest.fixture
def large(monkeypatch):
    """Makes the small model count as one whose weights need a file of their own."""
    monkeypatch.setattr("roikit._onnx_weights.MOST_INLINE_BYTES", 0)


def command(*arguments, before="", **streams):
    script = f'{before} exec "$0" -m roikit "$@"'
    env = os.environ | {"PYTHONPATH": os.path.dirname(roikit.__path__[0])}
    line = ["sh", "-c", script, sys.executable, *arguments]
    return subprocess.run(line, env=env, stderr=subprocess.PIPE, **streams)


def files():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def mode(name):
    return stat.S_IMODE(os.stat(name).st_mode)


def assert_runs(converted):
    want = onnxruntime.InferenceSession("net.onnx").run(None, FEED)[0]
    options, before = onnxruntime.SessionOptions(), roikit.onnxruntime.calls()
    options.register_custom_ops_library(roikit.onnxruntime.library_path())
    assert_close(onnxruntime.InferenceSession(converted, options).run(None, FEED)[0], want)
    assert roikit.onnxruntime.calls() == before + 1


@pytest.mark.parametrize(
    ("source", "target"),
    [
        ("net.onnx", "net.onnx"),
        ("net.onnx", "net.bin"),
        ("net.onnx", "net.xml"),
        ("net.onnx", "soft.onnx"),
        ("net.onnx", "hard.onnx"),
        ("soft.onnx", "net.onnx"),
        ("net.onnx", "here/net.onnx"),
        ("net.onnx", "other.xml"),
        ("ir.xml", "ir.xml"),
        ("ir.xml", "twin.xml"),
    ],
)
def test_no_file_that_is_read_is_replaced(source, target, convert, capsys):
    assert convert("net.onnx", "ir.xml") == 0
    for link, to in {"soft.onnx": "net.onnx", "other.bin": "net.bin", "here": "."}.items():
        os.symlink(to, link)
    os.link("ir.bin", "twin.bin")
    if target == "hard.onnx":
        os.link("net.onnx", target)
    before = files()
    assert convert(source, target) == 2
    assert "which is an input" in capsys.readouterr().err
    assert files() == before


def test_new_weights_do_not_replace_the_sources(convert, large):
    save_with_weights(Path("net.onnx"), "out.onnx.data")
    before = files()
    assert convert("net.onnx", "out.onnx") == 2
    assert files() == before


OUTPUTS = pytest.mark.parametrize("names", [("a.onnx", "a.onnx.data"), ("a.xml", "a.bin")])


@OUTPUTS
@pytest.mark.parametrize(
    ("model", "weights", "want"),
    [(0o600, 0o600, 0o600), (0o444, 0o444, 0o644), (0o666, 0o666, 0o644), (0o644, 0o600, 0o600)],
)
def test_new_files_get_the_sources_mode(model, weights, want, names, convert, large):
    os.chmod("net.onnx", model)
    os.chmod("net.bin", weights)
    assert convert("net.onnx", names[0]) == 0
    assert [mode(name) for name in names] == [want, want]


@OUTPUTS
def test_a_target_keeps_its_mode_and_a_second_run_replaces_it(names, convert, large):
    Path(names[0]).touch(0o640)
    assert convert("net.onnx", names[0]) == 0
    first = files()
    for name in names:
        Path(name).write_text("stale")
    assert convert("net.onnx", names[0]) == 0
    assert files() == first
    assert [mode(name) for name in names] == [0o640, 0o640]
    if names[0].endswith(".onnx"):
        assert_runs(names[0])


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_a_link_is_followed(link, convert):
    os.mkdir("store")
    Path("store/real").write_text("old")
    link("store/real", "out.onnx")
    assert convert("net.onnx", "out.onnx") == 0
    assert os.path.samefile("out.onnx", "store/real")
    assert_runs("store/real")


def test_a_pipe_is_written_to(convert):
    os.mkfifo("pipe")
    # With a writer of the test's own, the reader ends even if the command never opens the pipe.
    with open("pipe", "r+b", buffering=0) as held, open("pipe", "rb") as reader:
        pool = ThreadPoolExecutor(1)
        received = pool.submit(reader.read)
        status = convert("net.onnx", "pipe")
        held.close()
        data = received.result()
    assert status == 0 and Path("pipe").is_fifo()
    assert_runs(data)


def test_a_model_on_standard_output_is_not_mixed_with_the_report():
    os.symlink("/dev/stdout", "out")
    run = command("convert", "net.onnx", "out", stdout=subprocess.PIPE)
    assert run.returncode == 0 and b"1 replaced" in run.stderr
    assert_runs(run.stdout)


@pytest.mark.parametrize("target", ["a.onnx", "a.xml"])
def test_a_failed_write_leaves_the_old_files(target):
    for name in (target, "a.bin"):
        Path(name).write_text("old")
    before = files()
    assert command("convert", "net.onnx", target, before="ulimit -f 16;").returncode == 2
    assert files() == before


@pytest.mark.parametrize("redirect", ["exec >/dev/full;", "exec >&-;"])
@pytest.mark.parametrize("arguments", [("convert", "net.onnx", "a.onnx"), ("convert", "-h")])
def test_a_failed_write_to_standard_output_fails_the_command(arguments, redirect):
    run = command(*arguments, before=redirect)
    assert run.returncode == 2
    assert run.stderr.startswith(b"roikit: cannot write to standard output")


@pytest.mark.parametrize("target", ["a.onnx", "a.xml"])
@pytest.mark.parametrize("weights", ["missing", "short"])
def test_missing_weights_get_a_message(weights, target, convert, capsys):
    os.truncate("net.bin", 100)
    if weights == "missing":
        os.remove("net.bin")
    before = files()
    assert convert("net.onnx", target) == 2
    assert ("net.bin" if target == "a.onnx" else "cannot read net.onnx") in capsys.readouterr().err
    assert files() == before


@pytest.mark.parametrize("target", ["folder", "nowhere/a.onnx", "circle"])
def test_a_target_that_cannot_be_a_file_is_named(target, convert, capsys):
    os.mkdir("folder")
    os.symlink("circle", "circle")
    assert convert("net.onnx", target) == 2
    assert capsys.readouterr().err.startswith(f"roikit: {target} ")


def test_a_converted_model_can_be_converted_again(convert):
    assert convert("net.onnx", "a.onnx") == convert("a.onnx", "b.onnx") == 0
    assert onnx.load("a.onnx") == onnx.load("b.onnx")
