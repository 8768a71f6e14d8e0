"""Files as people save them, sizes past the limits, and runs that are cut short."""

import contextlib
import io
import json
import os
import resource
import signal
import subprocess
import time

import numpy as np
import pytest
from peers.case import PROGRAM
from program import WANT, assert_refused, edit, output_of, roikit

NODE = {"op": "RoiAlign", "dialect": "torchvision"}
CLEAN = {"output_size": [2, 2], "sampling_ratio": 2, "aligned": True, "spatial_scale": 1}
LOOSE = {"output_size": [2.0], "sampling_ratio": 2.0, "aligned": 1, "spatial_scale": [1.0]}


def as_case(attributes, sizes):
    return NODE | {"attributes": attributes, "inputs": [{"normal": sizes}, "rois.npy"]}


def as_graph(attributes, sizes):
    return {
        "inputs": [{"name": "x", "normal": sizes}, {"name": "rois", "file": "rois.npy"}],
        "nodes": [NODE | {"name": "y", "attributes": attributes, "inputs": ["x", "rois"]}],
        "outputs": [{"name": "y"}],
    }


@pytest.fixture(params=[as_case, as_graph])
def form(request, tmp_path):
    np.save(tmp_path / "rois.npy", np.float32([[0, 1, 1, 4, 3]] * 100))
    return request.param


def cap_memory():
    resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))


def test_a_loosely_written_file_gives_the_clean_ones_result(form, tmp_path):
    path = tmp_path / "a.json"
    path.write_text(json.dumps(form(CLEAN, [1, 3, 6, 6])))
    want = output_of(path)
    text = json.dumps(form(LOOSE, [1.0, 3.0, 6.0, 6.0]) | {"version": 1.0}, indent="\t") + "\n\n"
    path.write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    np.testing.assert_array_equal(output_of(path), want)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('"aligned"', '"alinged"', ["alinged", "aligned"]),
        ('"dialect"', '"dialekt"', ["dialekt", "dialect"]),
        ('"normal"', '"nromal"', ["nromal", "normal"]),
        ('"aligned"', '"aligned": false, "aligned"', ["aligned", "repeated"]),
    ],
)
def test_a_misspelt_or_repeated_key_is_named(form, tmp_path, old, new, words):
    (tmp_path / "a.json").write_text(json.dumps(form(CLEAN, [1, 3, 6, 6])).replace(old, new))
    assert_refused(tmp_path / "a.json", *words)


@pytest.mark.parametrize(
    ("attributes", "sizes", "words"),
    [
        ({}, [1, 1000, 2**20, 2**20], ["limit", "2^36"]),
        ({}, [2**40, 2**40, 1, 1], ["limit", "2^52"]),
        ({}, [1, 1, 2**20 + 1, 1], ["2^20"]),
        ({}, [1] * 9, ["rank 9", "8"]),
        ({}, [1, 1, 2**15, 2**15], ["cannot allocate"]),
        ({"output_size": 4097}, [1, 1, 6, 6], ["output_size is 4097", "4096"]),
        ({"output_size": 4096}, [1, 64, 6, 6], ["y has shape", "2^36"]),
        ({"output_size": 4096}, [1, 1, 6, 6], ["cannot allocate"]),
        ({"output_size": 4096}, [1, 2**20, 2**5, 2**5], ["y has shape", "2^36"]),
        ({}, [2**10, 2**10, 2**10], ["[N, C, H, W]"]),
        ({"sampling_ratio": 1025}, [1, 1, 2**15, 2**15], ["sampling_ratio is 1025"]),
        ({"sampling_ratio": 1025}, [1, 1, 6, 6], ["sampling_ratio is 1025", "1024"]),
    ],
)
def test_past_a_limit_the_refusal_needs_no_memory(form, tmp_path, attributes, sizes, words):
    (tmp_path / "a.json").write_text(json.dumps(form(CLEAN | attributes, sizes)))
    assert_refused(tmp_path / "a.json", *words, before=cap_memory)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("RoiAlign --rois 100000000", "2^36"),
        ("MultiLevelRoiAlign --rois 100000000", "2^36"),
        ("PsRoiPool --shape 1x1000x1000x1000", "1000"),
        ("SelectDetections --rois 1000000 --classes 10000", "2^31"),
        ("YoloBox --shape 1x1000x1000x1000", "1000"),
    ],
)
def test_a_made_up_workload_is_checked_before_it_is_made(flags, words):
    done = roikit("bench", *flags.split(), before=cap_memory)
    assert (done.returncode, words in done.stderr) == (2, True), done.stderr
    assert "allocate" not in done.stderr


@pytest.mark.parametrize("command", ["run", "bench"])
def test_one_thread_is_all_that_starts(form, tmp_path, command):
    (tmp_path / "a.json").write_text(json.dumps(form(CLEAN, [1, 64, 200, 200])))
    flags = ["--threads", "1", "--device", "cpu", "--layout", "nspc", "--precision", "f16"]
    flags += ["--out", tmp_path / "out"] if command == "run" else []
    threads = set()
    with subprocess.Popen([PROGRAM, command, tmp_path / "a.json", *flags]) as process:
        while process.poll() is None:
            with contextlib.suppress(OSError):  # it has just ended
                threads.update(os.listdir(f"/proc/{process.pid}/task"))
    assert (process.returncode, len(threads)) == (0, 1)


@pytest.mark.parametrize("has_the_bytes", [False, True])
def test_a_file_that_claims_a_terabyte_allocates_nothing(case, has_the_bytes):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        header, {"descr": "<f4", "fortran_order": False, "shape": (1, 1, 2**19, 2**19)}
    )
    with (case.parent / "input0.npy").open("wb") as file:
        file.write(header.getvalue())
        file.truncate(file.tell() + has_the_bytes * 2**40)  # a hole, which takes no room
    try:
        assert_refused(
            case,
            "input0.npy",
            "2^36" if has_the_bytes else "needs 1099511627776",
            before=cap_memory,
        )
    finally:
        (case.parent / "input0.npy").unlink()


def test_json_has_limits_of_size_and_depth(case):
    edit(case, about=json.loads("[" * 65 + "1" + "]" * 65))
    assert_refused(case, "nested", "64", before=cap_memory)
    edit(case, about=" " * (16 << 20))
    assert_refused(case, "limit", "16777216", before=cap_memory)


def test_a_failed_write_leaves_the_earlier_output(case):
    output_of(case)
    edit(case, attributes={"output_height": 100, "output_width": 100})
    done = roikit(
        "run",
        case,
        "--out",
        case.parent / "out",
        before=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096)),
    )
    assert (done.returncode, "cannot write" in done.stderr) == (2, True)
    assert [path.name for path in (case.parent / "out").iterdir()] == ["0.npy"]
    np.testing.assert_array_equal(np.load(case.parent / "out" / "0.npy"), WANT)


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_run_leaves_nothing_half_written(case, how):
    edit(case, attributes={"output_height": 2048, "output_width": 2048})
    out = case.parent / "out"
    with subprocess.Popen([PROGRAM, "run", case, "--out", out]) as process:
        # The folder is made just before 100 MB are written.
        while not out.exists() and process.poll() is None:
            time.sleep(0.001)
        time.sleep(0.005)
        process.send_signal(how)
    assert all(np.load(path, "r").shape == (2, 3, 2048, 2048) for path in out.iterdir())
