"""In a graph, a node's boxes carry their images and their count to any reader."""

from pathlib import Path

import numpy as np
import pytest
import roikit
from samples import corners, features, scores

POOLING = {"output_size": 3, "spatial_scale": 0.25}
GROUPS = POOLING | {"output_dim": 2}
PYRAMID = {"output_size": 3, "scales": [0.25], "sampling_ratio": 2}
READERS = {
    "roi_align": {
        "torchvision": POOLING,
        "onnx": POOLING,
        "openvino": POOLING | {"mode": "avg", "sampling_ratio": 2},
        "tensorrt": POOLING,
    },
    "roi_pool": dict.fromkeys(("torchvision", "onnx", "openvino", "mnn", "opencv"), POOLING),
    "ps_roi_align": {"torchvision": POOLING},
    "ps_roi_pool": {"torchvision": POOLING, "openvino": GROUPS, "opencv": GROUPS},
    "deformable_ps_roi_pool": {"openvino": GROUPS},
    "roi_align_rotated": dict.fromkeys(
        ("mmcv", "openvino", "detectron2"), POOLING | {"sampling_ratio": 2}
    ),
    "multi_level_roi_align": dict.fromkeys(("torchvision", "openvino"), PYRAMID),
}
CAFFE = {"base_size": 16, "feat_stride": 16, "ratio": 1, "scale": 2, "min_size": 0}


def generated(images):
    node = roikit.Node(
        "GenerateProposals",
        "openvino",
        min_size=1,
        nms_threshold=0.01,
        pre_nms_count=20,
        post_nms_count=20,
    )
    info = np.float32([[60, 70, 1]] * images)
    inputs = [info, corners(12, 50), features(images, 4, 3, 4) / 9, scores(images, 1, 3, 4)]
    rois, _, _, indices, _ = node(*inputs)
    return node, "rois", inputs, rois, indices


def marked(images):
    node = roikit.Node(
        "Proposal", "openvino", CAFFE, pre_nms_topn=12, post_nms_topn=9, nms_thresh=0.2
    )
    inputs = [scores(images, 2, 3, 4), features(images, 4, 3, 4) / 9, np.float32([60, 70, 1])]
    rois, _, _, indices = node(*inputs)
    return node, "rois", inputs, rois[:, 1:], indices


def by_image(images):
    node = roikit.Node(
        "SelectDetections", "tensorrt", score_threshold=0.5, iou_threshold=0.2, max_output_boxes=9
    )
    inputs = [corners(images * 9, 50).reshape(images, 9, 4), scores(images, 9, 1)]
    count, boxes, *_ = node(*inputs)
    indices = np.where(np.arange(9) < count, np.arange(images)[:, None], -1)
    return node, "boxes", inputs, boxes.reshape(-1, 4), indices.ravel()


def pooled_directly(function, dialect, x, boxes, indices):
    given = READERS[function][dialect] | {"dialect": dialect}
    if function == "roi_align_rotated":
        low, high = boxes[:, :2], boxes[:, 2:]
        boxes = np.column_stack([(low + high) / 2, high - low, 0 * low[:, 0]])
    if function != "multi_level_roi_align":
        return getattr(roikit, function)(x, boxes, batch_indices=indices, **given)
    if dialect == "torchvision":
        return roikit.multi_level_roi_align([x], boxes, batch_indices=indices, **given)
    each = (
        roikit.multi_level_roi_align([x[[i]]], boxes[indices == i], **given) for i in range(len(x))
    )
    return np.concatenate([y for y, _ in each])


@pytest.mark.parametrize("source", [generated, marked, by_image])
@pytest.mark.parametrize(("function", "dialect"), [(f, d) for f in READERS for d in READERS[f]])
def test_boxes_alone_feed_any_pooling_node_at_any_batch(source, function, dialect):
    op = function.title().replace("_", "")
    reader = roikit._dialects.node_for(op, dialect, READERS[function][dialect])
    node, port, inputs, *_ = source(1)
    graph, names = roikit.Graph().input("x", (1, 18, 15, 18)), []
    for i, values in enumerate(inputs):
        graph.input(f"in{i}", values.shape)
        names.append(f"in{i}")
    sources = ["x", f"made.{port}"][:: -1 if op == "MultiLevelRoiAlign" else 1]
    compiled = graph.node("made", node, names).node("y", reader, sources).output("y").compile()
    for images in (1, 4):
        _, _, inputs, boxes, indices = source(images)
        x, valid = features(images, 18, 15, 18), indices >= 0
        y = compiled(x, *inputs)["y"]
        assert not valid.all() and set(indices[valid]) == set(range(images))
        want = pooled_directly(function, dialect, x, boxes[valid], indices[valid])
        np.testing.assert_allclose(y[valid], want, atol=1e-5)
        assert want.any() and not y[~valid].any()


def test_the_two_stage_example_serves_every_picture_size():
    file = Path(__file__).parents[2] / "examples" / "graphs" / "two_stage.json"
    graph = roikit.Graph.load(file).compile()
    for images, rows, columns in ((1, 16, 20), (3, 9, 31)):
        size = np.float32([16 * rows, 16 * columns])
        maps = [
            features(images, c, k * rows, k * columns)
            for c, k in ((12, 1), (3, 1), (256, 4), (256, 2), (256, 1))
        ]
        found = graph(np.float32([[*size, 1]] * images), size, *maps)
        count = found["count"][0]
        assert count > 100 * images and found["pooled"][:count].any(axis=(1, 2, 3)).all()
        np.testing.assert_array_equal(found["rois"].max(0)[2:], size[::-1])


def test_a_graph_may_have_thousands_of_outputs():
    join, graph = roikit.Node("Concat", "onnx", axis=0), roikit.Graph().input("0", (2,))
    for i in range(1, 3000):
        graph.node(str(i), join, [str(i - 1)]).output(str(i))
    found = graph.compile()(np.float32([1, 2]))
    assert len(found) == 2999 and all(y.tolist() == [1, 2] for y in found.values())
