"""One small call of every function, as a function of its arrays."""

import numpy as np
import roikit
from samples import corners, features, rois, scores

X, ROIS = features(), rois().round()
BOXES, IMAGES = ROIS[:, 1:].copy(), ROIS[:, 0].astype(np.int64)
TURNED = np.column_stack([BOXES + 2, np.arange(9) % 3]).astype("f4")
LEVELS = [features(2, 3, 64, 64), features(2, 3, 32, 32)]
SIZES = [np.array([3, 4]), np.array([100, 200])]
ANCHORS = np.float32([10, 13, 16, 30])
PRIORS = np.stack([corners(6, 1).ravel(), np.full(24, 0.1, "f4")])[None]
GRID = corners(24).round().reshape(3, 4, 2, 4)
POOL = roikit.Node("RoiAlign", "torchvision", output_size=3)
REGION = {"coords": 4, "classes": 4, "num": 2, "axis": 1, "end_axis": 3, "do_softmax": True}
PROPOSALS = {"min_size": 0, "nms_threshold": 0.3, "pre_nms_count": 20, "post_nms_count": 20}
SELECTION = {"score_threshold": 0.2, "iou_threshold": 0.5, "max_output_boxes": 5}
HEAD = [scores(1, 2, 3, 4), features(1, 8, 3, 4), np.float32([20, 20]), GRID.reshape(24, 4)]
CAFFE = {"ratio": 1, "scale": 1, "dialect": "opencv", "post_nms_topn": 5}


def pooling_graph():
    graph = roikit.Graph().input("x", X.shape).input("rois", ROIS.shape)
    return graph.node("y", POOL, ["x", "rois"]).output("y")


def with_constant_boxes(x, boxes):
    graph = roikit.Graph().input("x", X.shape).constant("rois", boxes)
    return graph.node("y", POOL, ["x", "rois"]).output("y").compile()(x)["y"]


def with_sampled_boxes(x, boxes):
    graph = roikit.Graph().input("x", X.shape).input("rois", boxes)
    return graph.node("y", POOL, ["x", "rois"]).output("y").compile()(x, boxes)["y"]


# A name starts with that of the function or class. Boxes and sizes hold whole numbers.
POINTS = scores(1, 5, 2, 1, 3, 2)
CALLS = {
    "roi_align": (lambda x, r: roikit.roi_align(x, r, 3), [X, ROIS]),
    "roi_align, a list": (lambda x, *r: roikit.roi_align(x, r, 3), [X, BOXES[:4], BOXES[4:]]),
    "roi_align, indices apart": (
        lambda x, r, i: roikit.roi_align(x, r, 3, batch_indices=i),
        [X, BOXES, IMAGES],
    ),
    "roi_align, onnx": (lambda x, r: roikit.roi_align(x, r, 3, dialect="onnx"), [X, ROIS]),
    "roi_align, onnx with indices apart": (
        lambda x, r, i: roikit.roi_align(x, r, 3, dialect="onnx", batch_indices=i),
        [X, BOXES, IMAGES],
    ),
    "roi_align, a scale": (
        lambda x, r, scale: roikit.roi_align(x, r, 3, scale),
        [X, ROIS, np.array(0.5, "f4")],
    ),
    "roi_pool": (lambda x, r: roikit.roi_pool(x, r, 3), [X, ROIS]),
    "ps_roi_align": (lambda x, r: roikit.ps_roi_align(x, r, 3), [X, ROIS]),
    "ps_roi_pool": (lambda x, r: roikit.ps_roi_pool(x, r, 3), [X, ROIS]),
    "deformable_ps_roi_pool": (
        lambda *a: roikit.deformable_ps_roi_pool(*a, 3, output_dim=2, part_size=3),
        [X, ROIS, features(9, 2, 3, 3)],
    ),
    "roi_align_rotated": (
        lambda x, r: roikit.roi_align_rotated(x, r, 3),
        [X, np.column_stack([ROIS[:, 0], TURNED])],
    ),
    "roi_align_rotated, openvino": (
        lambda x, r, i: roikit.roi_align_rotated(x, r, 3, dialect="openvino", batch_indices=i),
        [X, TURNED, IMAGES],
    ),
    "multi_level_roi_align": (
        lambda f0, f1, r: roikit.multi_level_roi_align([f0, f1], r, 3, [1 / 4, 1 / 8]),
        [*LEVELS, ROIS * np.float32([1, 12, 12, 12, 12])],
    ),
    "nms": (lambda b, s: roikit.nms(b, s, 0.2), [BOXES, scores(9)]),
    "nms, onnx": (
        lambda b, s, most: roikit.nms(b, s, 0.2, dialect="onnx", max_output_boxes_per_class=most),
        [BOXES[None], scores(1, 2, 9), np.array([4])],
    ),
    "pairwise_iou": (roikit.pairwise_iou, [BOXES, BOXES[:4] + 1]),
    "match": (lambda *a: roikit.match(*a, 0.5, 0.1, True), [BOXES[:4] + 1, BOXES]),
    "batched_nms": (lambda *a: roikit.batched_nms(*a, 0.2), [BOXES, scores(9), IMAGES]),
    "nms_rotated": (lambda *a: roikit.nms_rotated(*a, 0.2), [TURNED[None], scores(1, 2, 9)]),
    "select_detections": (roikit.select_detections, [scores(1, 7, 40)]),
    "select_detections, tensorrt": (
        lambda *a: roikit.select_detections(*a, **SELECTION),
        [BOXES[None], scores(1, 9, 2)],
    ),
    "top_detections": (roikit.top_detections, [scores(1, 40, 7)]),
    "rotated_iou": (lambda *a: roikit.rotated_iou(*a, dialect="mmcv"), [TURNED, TURNED[:4]]),
    "soft_nms": (roikit.soft_nms, [BOXES, scores(9)]),
    "paste_masks": (roikit.paste_masks, [scores(9, 4, 4), BOXES, SIZES[1]]),
    "deformable_attention": (
        lambda value, weights: roikit.deformable_attention(value, [(3, 4)], [0], POINTS, weights),
        [features(1, 12, 2, 4), scores(1, 5, 2, 1, 3)],
    ),
    "prototype_masks": (roikit.prototype_masks, [X[0], features(9, 18), BOXES, SIZES[1]]),
    "scale_masks": (roikit.scale_masks, [scores(2, 6, 8).round(), SIZES[0]]),
    "scale_coordinates": (roikit.scale_coordinates, [BOXES, *SIZES]),
    "mask_iou": (roikit.mask_iou, [scores(2, 9).round(), scores(3, 9).round()]),
    "heatmap_keypoints": (lambda r, x: roikit.heatmap_keypoints(x, r), [BOXES[:2], X]),
    "decode_yolo": (
        lambda x: roikit.decode_yolo(x, "detect", (2, 2), (4, 3))[0][:3],
        [scores(1, 7, 40)],
    ),
    "detection_output": (
        lambda *a: roikit.detection_output(*a, nms_threshold=0.5, keep_top_k=5, normalized=True),
        [features(1, 24), scores(1, 18), PRIORS],
    ),
    "generate_proposals": (
        lambda *a: roikit.generate_proposals(*a, **PROPOSALS),
        [np.float32([[20, 20, 1]]), GRID, features(1, 8, 3, 4), scores(1, 2, 3, 4)],
    ),
    "anchors": (lambda size, x: roikit.anchors(size, [x]), [np.float32([80, 96]), X]),
    "default_boxes": (
        lambda size, x: roikit.default_boxes(size, [x], aspect_ratios=[[2, 3]]),
        [np.float32([80, 96]), X],
    ),
    "proposal": (lambda s, d, *a: roikit.proposal([s], [d], *a), HEAD),
    "proposal, opencv": (
        lambda *a: roikit.proposal(*a, **CAFFE),
        [HEAD[0], features(1, 4, 3, 4), np.float32([48, 64, 1])],
    ),
    "roi_detections": (
        roikit.roi_detections,
        [features(9, 3), features(9, 12), ROIS, np.float32([[20, 24]] * 2)],
    ),
    "dense_detections": (
        lambda s, d, *a: roikit.dense_detections([s], [d], *a, model="retinanet"),
        HEAD,
    ),
    "prior_box": (lambda *a: roikit.prior_box(*a, min_size=20), SIZES),
    "prior_box_clustered": (lambda *a: roikit.prior_box_clustered(*a, width=9, height=5), SIZES),
    "yolo_box_head": (lambda *a: roikit.yolo_box_head(*a, 4), [X, ANCHORS]),
    "yolo_box": (
        lambda *a: roikit.yolo_box(*a, 4, 0.5, 8),
        [X, np.int32([[160, 192]] * 2), ANCHORS],
    ),
    "region_yolo": (lambda x: roikit.region_yolo(x, **REGION), [X]),
    "concat": (lambda *a: roikit.concat(a, 1), [X, X[:, :3], X[:, 3:5]]),
    "reorder": (lambda x: roikit.reorder(x, "nspc"), [X]),
    "Node": (POOL, [X, ROIS]),
    "Primitive": (
        lambda *a: POOL.create(POOL.descriptors(X, ROIS, precision="f32")[0])(*a),
        [X, ROIS],
    ),
    "CompiledGraph": (lambda *a: pooling_graph().compile()(*a)["y"], [X, ROIS]),
    "Graph, a constant": (with_constant_boxes, [X, ROIS]),
    "Graph, a sample": (with_sampled_boxes, [X, ROIS]),
}


def assert_same_results(found, want):
    found, want = (y if isinstance(y, tuple) else (y,) for y in (found, want))
    for ours, theirs in zip(found, want, strict=True):
        np.testing.assert_array_equal(np.asarray(ours), np.asarray(theirs), strict=True)
