"""roikit among threads, forks and other libraries."""

import itertools
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import roikit
from fresh import python
from samples import features, rois

X, ROIS = features(2, 64, 40, 40), rois(400, extent=40)
WANT = roikit.roi_align(X, ROIS, 7)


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


# A loader leaves a handler of SIGCHLD behind, so it gets a process of its own.
FORKED = """
import numpy as np, roikit, torch
x = np.random.default_rng(0).random((1, 64, 40, 40), "f4")
rois = np.float32([[0, 1, 1, 9 + i % 30, 30] for i in range(400)])
class Pooled(torch.utils.data.Dataset):
    def __len__(self): return 6
    def __getitem__(self, index):
        return roikit.roi_align(x, rois, 7), roikit.roi_align(x, rois, 1 + index).shape[-1]
roikit.set_num_threads(2)
want = roikit.roi_align(x, rois, 7)
options = {"num_workers": 2, "multiprocessing_context": "fork", "timeout": 100}
for y, size in torch.utils.data.DataLoader(Pooled(), None, **options):
    assert np.array_equal(y, want)
    print(size, end=" ")
"""


def test_forked_workers_run_after_the_parent_used_threads():
    assert python(FORKED) == "1 2 3 4 5 6 "


SIGNAL_AFTER_TWO_MODELS = """
import signal, openvino as ov, openvino.opset15 as ops, roikit.openvino
given = ops.parameter([1])
model = ov.Model([ops.relu(given)], [given])
first, second = roikit.openvino.compile_model(model), roikit.openvino.compile_model(model)
del first, second
signal.signal(signal.SIGUSR1, lambda *_: print("handled"))
signal.raise_signal(signal.SIGUSR1)
"""


def test_a_signal_is_handled_after_compiled_models_have_ended():
    assert python(SIGNAL_AFTER_TWO_MODELS) == "handled\n"


def test_the_command_reaches_the_program():
    code = "import sys, roikit.__main__ as m; sys.exit(m.main())"
    assert "RoiAlign" in python(code, "info")


DAEMONS = """
import sys, threading, numpy as np, roikit
x, rois = np.ones((1, 32, 40, 40), "f4"), np.float32([[0, 1, 1, 30, 30]] * 200)
node = roikit.Node("RoiAlign", "torchvision", output_size=7)
graph = roikit.Graph().input("x", x.shape).input("rois", rois.shape)
graph.node("y", node, ["x", "rois"]).output("y")
compiled = graph.compile()
calls = [
    lambda: roikit.roi_align(x, rois, 7),
    lambda: roikit.roi_align(x[..., ::2], rois.astype(int), 7),
    lambda: roikit.nms(rois[:, 1:].copy(), rois[:, 0].copy(), 0.5),
    lambda: roikit.reorder(x, "nChw8c"),
    lambda: compiled(x, rois),
    lambda: graph.compile(),
]
started = threading.Barrier(len(calls) + 1)
def loop(call):
    call()
    started.wait()
    while True: call()
for call in calls: threading.Thread(target=loop, args=[call], daemon=True).start()
started.wait()
"""


def test_python_may_exit_while_daemon_threads_are_in_calls():
    for _ in range(5):
        python(DAEMONS)


def test_an_exit_handler_may_call_it():
    code = "import atexit; atexit.register(lambda: print(roikit.nms([[0, 0, 1, 1]], [1], 0.5)))"
    assert python(f"{code}; import roikit") == "[0]\n"


SWITCHING = """
import sys, torch, roikit.torch
from concurrent.futures import ThreadPoolExecutor
from torchvision.ops import nms, roi_align
x, boxes = torch.rand(1, 8, 20, 20), torch.rand(50, 4) * 8 + torch.tensor([0, 0, 8, 8])
def call(): return nms(boxes, boxes[:, 0], 0.5), roi_align(x, [boxes], 3)
want = call()
sys.setswitchinterval(1e-5)
def switch():
    for _ in range(200):
        with roikit.torch.enable(): torch.testing.assert_close(call(), want)
with ThreadPoolExecutor(4) as pool:
    for done in [pool.submit(switch) for _ in range(4)]: done.result()
    print(roikit.torch.is_enabled(), *roikit.torch.stats().served.values())
    busy = [pool.submit(switch) for _ in range(3)]
    while not all(done.done() for done in busy):
        roikit.torch.disable()
        torch.testing.assert_close(call(), want)
    for done in busy: done.result()
"""


def test_threads_may_switch_the_torch_drop_in_at_any_time():
    assert python(SWITCHING) == "False 800 800\n"


LARGE_THEN_SMALL = """
import resource, numpy as np, roikit
def megabytes():
    return int(open("/proc/self/statm").read().split()[1]) * resource.getpagesize() >> 20
random = np.random.default_rng(0)
boxes = np.tile(random.random((2_000_000, 2), "f4") * 2000, 2) + np.float32([0, 0, 30, 30])
values = random.random(len(boxes), "f4")
node = roikit.Node("Nms", "torchvision", iou_threshold=0.1)
graph = roikit.Graph().input("boxes", (9, 4)).input("scores", (9,))
graph = graph.node("kept", node, ["boxes", "scores"]).output("y", "kept.selected", type="i64")
calls = [lambda *a: roikit.nms(*a, 0.1), node, graph.compile()]
for call in calls: call(boxes[:9], values[:9])
before = megabytes()
for call in calls:
    call(boxes, values)
    for _ in range(3): call(boxes[:9], values[:9])
    print(megabytes() - before)
"""


def test_the_scratch_of_a_large_call_is_given_back():
    growth = [int(megabytes) for megabytes in python(LARGE_THEN_SMALL).split()]
    assert max(growth) < 40, growth


ONE_THREAD = """
import copy, os, numpy as np, roikit
roikit.set_num_threads(1)
before = len(os.listdir("/proc/self/task"))
x, rois = np.ones((1, 64, 200, 200), "f4"), np.float32([[0, 1, 1, 150, 150]] * 100)
node = roikit.Node("RoiAlign", "torchvision", output_size=7)
graph = roikit.Graph().constant("x", x).constant("fixed", rois).input("rois", rois)
graph.node("y", node, ["x", "rois"], layout="nChw8c").node("folded", node, ["x", "fixed"])
graph.output("y").output("folded")
for timed in (False, True): copy.copy(graph.compile(timed=timed))(rois)
graph = roikit.Graph().input("x", x, layout="nspc", type="f16").input("rois", rois)
graph.node("y", node, ["x", "rois"]).output("y").compile(timed=True)
roikit.roi_align(roikit.reorder(x, "nspc"), rois, 7)
print(len(os.listdir("/proc/self/task")) - before)
"""


def test_with_one_thread_no_other_starts():
    assert python(ONE_THREAD) == "0\n"


TBB_VERSION = """
import ctypes, roikit
print(ctypes.CDLL("libtbb.so.12").TBB_runtime_interface_version())
"""


def test_the_tbb_that_it_loads_is_current_enough_for_others():
    assert int(python(TBB_VERSION)) >= 12180  # oneTBB 2023


WITHOUT_VECTOR_CODE = """
import numpy as np, onnx, torch, torchvision, roikit.onnxruntime, roikit.openvino, roikit.torch
model = onnx.parser.parse_model(
    '<ir_version: 8, opset_import: ["" : 16]> g (float[1, 2, 8, 8] x, float[1, 4] r, int64[1] i)'
    " => (float[1, 2, 1, 1] y) { y = RoiAlign(x, r, i) }"
)
x, boxes = np.ones((1, 2, 8, 8), "f4"), np.float32([[1, 1, 5, 5]])
feed = {"x": x, "r": boxes, "i": np.int64([0])}
session = roikit.onnxruntime.InferenceSession(model)
compiled = roikit.openvino.compile_model(model.SerializeToString())
x, boxes = torch.from_numpy(x), [torch.from_numpy(boxes)]
pyramid = torchvision.ops.MultiScaleRoIAlign(["0", "1"], 1, 2)
with roikit.torch.enable():
    pooled = pyramid({"0": x, "1": x[..., :4, :4]}, boxes, [(8, 8)])
for y in (session.run(None, feed)[0], compiled(feed)[0], pooled):
    assert np.allclose(y, 1)
print(roikit.onnxruntime.calls(), roikit.openvino.calls(), roikit.torch.stats().served)
print(session.roikit_report, compiled.roikit_report, roikit.torch.stats().fallbacks)
"""


def test_with_only_plain_loops_each_drop_in_leaves_the_work_to_its_engine():
    printed = python(WITHOUT_VECTOR_CODE, ROIKIT_MAX_ISA="ref")
    assert printed.startswith("0 0 {}\n")
    assert printed.count("only plain loops") == 3
