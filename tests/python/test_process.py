"""roikit among threads, forks and other libraries."""

import itertools
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import roikit
import torch
from samples import features, rois

X, ROIS = features(2, 64, 40, 40), rois(400, extent=40)
WANT = roikit.roi_align(X, ROIS, 7)


def python(code, *arguments):
    environment = os.environ | {"PYTHONPATH": str(Path(roikit.__file__).parents[1])}
    command = [sys.executable, "-c", code, *arguments]
    done = subprocess.run(command, capture_output=True, text=True, timeout=200, env=environment)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_importing_it_imports_no_engine():
    modules = python("import roikit, sys; print(*sys.modules)").split()
    assert not {"torch", "onnx", "onnxruntime", "openvino"} & set(modules)


EACH_ENGINE = """
import importlib, sys
for name in sys.argv[1:]: importlib.import_module(name)
import numpy as np, openvino as ov, openvino.opset15 as ops, roikit
x = np.ones((1, 64, 64, 64), "f4")
assert (roikit.roi_align(x, np.float32([[0, 1, 1, 50, 50]] * 99), 7).round(3) == 1).all()
given = ops.parameter(x.shape)
assert (ov.compile_model(ov.Model([ops.relu(given)], [given]), "CPU")(x)[0] == 1).all()
print(len({line.split()[-1] for line in open("/proc/self/maps") if "libtbb.so" in line}))
"""


@pytest.mark.parametrize("order", [*itertools.permutations(["roikit", "openvino", "torch"])][::2])
def test_any_import_order_shares_one_tbb(order):
    assert python(EACH_ENGINE, *order, "onnxruntime") == "1\n"


def test_many_threads_get_the_same_bits():
    with ThreadPoolExecutor(8) as pool:
        results = pool.map(lambda _: roikit.roi_align(X, ROIS, 7), range(32))
    assert all(np.array_equal(y, WANT) for y in results)


def test_the_gil_is_released():
    # With no switch ever forced, the other thread runs only if the call lets go of the GIL.
    node, out = roikit.Node("RoiAlign", "torchvision", output_size=7), np.zeros_like(WANT)
    go, ran = threading.Event(), []
    other = threading.Thread(target=lambda: ran.append(go.wait()))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        other.start()
        go.set()
        for _ in range(2000):
            if not ran:
                node(X, ROIS, out=out)
        assert ran
    finally:
        sys.setswitchinterval(interval)
        other.join()


class Pooled(torch.utils.data.Dataset):
    def __len__(self):
        return 6

    def __getitem__(self, index):
        return roikit.roi_align(X, ROIS, 7), roikit.roi_align(X, ROIS, 1 + index).shape[-1]


def test_forked_workers_run_after_the_parent_used_threads():
    roikit.set_num_threads(2)
    try:
        roikit.roi_align(X, ROIS, 7)
        loader = torch.utils.data.DataLoader(
            Pooled(), None, num_workers=2, multiprocessing_context="fork", timeout=100
        )
        results = list(loader)
    finally:
        roikit.set_num_threads(None)
    assert [size for _, size in results] == [1, 2, 3, 4, 5, 6]
    assert all(np.array_equal(y, WANT) for y, _ in results)


def test_the_command_reaches_the_program():
    code = "import sys, roikit.__main__ as m; sys.exit(m.main())"
    assert "RoiAlign" in python(code, "info")
