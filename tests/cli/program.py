"""Runs the `roikit` program on a small case."""

import json
import os
import subprocess

import numpy as np
from peers.case import PROGRAM, Case

X = np.arange(2 * 3 * 4 * 5, dtype=np.float32).reshape(2, 3, 4, 5)
ROIS = np.array([[0, 0, 2, 2], [1, 1, 3, 3]], np.float32)
INDICES = np.array([1, 0], np.int64)
# The map is linear, so each box averages to the value at its centre.
WANT = np.stack([X[1, :, 1, 1], X[0, :, 2, 2]]).reshape(2, 3, 1, 1)


def roikit(*arguments, before=None, **environment):
    command = [PROGRAM, *map(str, arguments)]
    return subprocess.run(
        command,
        capture_output=True,
        text=True,
        env=os.environ | environment,
        timeout=120,
        preexec_fn=before,
    )


def edit(case, **changes):
    file = json.loads(case.read_text()) | changes
    case.write_text(json.dumps({key: value for key, value in file.items() if value is not None}))


def write_case(tmp_path):
    attributes = {"coordinate_transformation_mode": "output_half_pixel"}
    path = Case("RoiAlign", "onnx", attributes, [X, ROIS, INDICES]).save(tmp_path)
    np.save(tmp_path / "want.npy", WANT)
    edit(path, outputs=["want.npy"], atol=1e-5)
    return path


def output_of(case, *flags):
    done = roikit("run", case, "--out", case.parent / "out", *flags)
    assert done.returncode == 0, done.stderr
    return np.load(case.parent / "out" / "0.npy")


def assert_refused(case, *words, flags=(), before=None):
    done = roikit("run", case, "--out", case.parent / "out", *flags, before=before)
    assert done.returncode == 2
    assert all(word in done.stderr for word in words), done.stderr
    assert not list(case.parent.glob("out/*"))
