"""No command loses a user's file, and outputs are written as `cp` writes them."""

import io
import json
import os
import resource
import shutil
import stat
import subprocess
from pathlib import Path

import numpy as np
import pytest
from peers.case import PROGRAM
from PIL import Image
from program import ROIS, WANT, edit, output_of, roikit

QUICK = ("--device", "cpu", "--precision", "f32", "--layout", "nspc", "--threads", "1")


@pytest.fixture(autouse=True)
def in_the_cases_folder(case, monkeypatch):
    monkeypatch.chdir(case.parent)
    Path("out").mkdir()


def assert_refused_untouched(words, *arguments, **options):
    def contents():
        return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}

    before = contents()
    done = roikit(*arguments, **options)
    assert (done.returncode, words in done.stderr, done.stdout) == (2, True, ""), done.stderr
    assert contents() == before


@pytest.mark.parametrize("command", ["info", "--help", "--version", "check case.json"])
def test_a_failed_write_to_standard_output_fails_the_command(command):
    with open("/dev/full", "w") as full:
        done = subprocess.run([PROGRAM, *command.split()], stdout=full, stderr=subprocess.PIPE)
    assert (done.returncode, b"standard output" in done.stderr) == (2, True)


@pytest.mark.parametrize("name", ["1.npy", "12.npy", "00.npy"])
def test_a_folder_with_other_numbered_files_is_refused(case, name):
    Path("out/notes.npy").touch()
    output_of(case)
    output_of(case)
    shutil.copy("out/0.npy", Path("out", name))
    assert_refused_untouched(name, "run", case, "--out", "out")


@pytest.mark.parametrize("folder", [".", "out/..", "absent/.."])
def test_run_spares_an_input_with_an_outputs_name(case, folder):
    os.rename("input1.npy", "0.npy")
    edit(case, inputs=["input0.npy", "0.npy", "input2.npy"])
    assert_refused_untouched("it is the input", "run", case, "--out", folder)


@pytest.mark.parametrize("link", [os.link, os.symlink])
@pytest.mark.parametrize("name", ["case.json", "input0.npy"])
def test_an_input_is_known_behind_a_link(case, link, name):
    for output in ("out/0.npy", "report.html"):
        link(case.with_name(name), output)
    assert_refused_untouched("it is the input", "run", case, "--out", "out")
    assert_refused_untouched("it is the input", "bench", case, *QUICK, "--html", "report.html")


def test_a_graph_spares_its_constants_and_fed_inputs():
    file = {
        "inputs": [{"name": "a", "normal": [2, 4]}],
        "constants": [{"name": "b", "file": "out/0.npy"}],
        "nodes": [
            {
                "name": "y",
                "op": "Concat",
                "dialect": "onnx",
                "attributes": {"axis": 0},
                "inputs": ["a", "b"],
            }
        ],
        "outputs": [{"name": "y"}],
    }
    Path("graph.json").write_text(json.dumps(file))
    for name in ("0.npy", "out/0.npy"):
        np.save(name, ROIS)
    assert_refused_untouched("it is the input", "run", "graph.json", "--out", "out")
    assert_refused_untouched(
        "it is the input", "run", "graph.json", "--out", ".", "--input=a=0.npy"
    )


def test_reports_and_drawings_need_their_endings(case):
    shutil.copy(case, "second.json")
    Image.new("L", (4, 4)).save("a.jpg")
    assert_refused_untouched(".html", "bench", "--html", case, "second.json", *QUICK)
    assert_refused_untouched(".svg", "draw", "input1.npy", "--picture", "a.jpg", "--out", "a.jpg")
    os.rename("a.jpg", "a.svg")
    assert_refused_untouched("input", "draw", "input1.npy", "--picture", "a.svg", "--out", "a.svg")
    assert roikit("draw", "input1.npy", "--out", "B.SVG").returncode == 0
    assert roikit("bench", case, *QUICK, "--html", "B.Html").returncode == 0


@pytest.mark.parametrize("mode", [0o600, 0o666, 0o750])
def test_an_output_keeps_its_mode_and_owner(case, mode):
    path = Path("out/0.npy")
    path.write_text("old")
    owner = (1234, 2345) if os.geteuid() == 0 else (os.geteuid(), os.getegid())
    os.chown(path, *owner)
    path.chmod(mode)
    np.testing.assert_array_equal(output_of(case), WANT)
    status = path.stat()
    assert (stat.S_IMODE(status.st_mode), status.st_uid, status.st_gid) == (mode, *owner)


@pytest.mark.parametrize("kind", ["hard", "symbolic", "dangling"])
def test_an_output_is_written_through_a_link(case, kind):
    if kind != "dangling":
        Path("real").write_text("longer than the output" * 100)
    if kind == "hard":
        os.link("real", "out/0.npy")
    else:
        os.symlink("../real", "out/0.npy")
    output_of(case)
    assert Path("real").samefile("out/0.npy")
    assert Path("real").read_bytes().endswith(WANT.tobytes())
    edit(case, attributes={"output_height": 100, "output_width": 100})
    assert_refused_untouched(
        "cannot write",
        "run",
        case,
        "--out",
        "out",
        before=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096)),
    )


def test_a_pipe_is_written_to(case):
    os.mkfifo("out/0.npy")
    with open(os.open("out/0.npy", os.O_RDONLY | os.O_NONBLOCK), "rb") as pipe:
        assert roikit("run", case, "--out", "out").returncode == 0
        np.testing.assert_array_equal(np.load(io.BytesIO(pipe.read())), WANT)
    assert Path("out/0.npy").is_fifo()


def test_one_output_that_fails_leaves_the_others():
    graph = Path(__file__).parents[2] / "examples" / "graphs" / "yolo.json"
    Path("out/0.npy").write_text("old")
    os.symlink("0.npy", "out/1.npy")
    assert_refused_untouched("are one file", "run", graph, "--out", "out")
    os.remove("out/1.npy")
    os.symlink("../absent/1.npy", "out/1.npy")
    assert_refused_untouched("cannot write", "run", graph, "--out", "out")
