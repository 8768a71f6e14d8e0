"""The stages give torchvision's and OpenVINO's answers on seeded random cases."""

import numpy as np
import pytest
import roikit
import torch
from drawing import Draw
from peers import stages as peers
from test_real_heads import corners, distinct
from torchvision.models.detection.anchor_utils import AnchorGenerator, DefaultBoxGenerator
from torchvision.models.detection.image_list import ImageList

seeds = pytest.mark.parametrize("seed", range(12))


def assert_same(found, want):
    for ours, theirs in zip(found, want, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=2e-6, atol=1e-4, strict=True)


class Pyramid:
    def __init__(self, d):
        self.d, self.picture = d, (d.int(60, 200), d.int(60, 200))
        self.grids = [
            tuple(-(-side // 2**k) for side in self.picture) for k in range(3, d.int(4, 7))
        ]
        self.sizes = [tuple(side - d.int(0, 30) for side in self.picture) for _ in range(d.batch)]
        self.anchors = roikit.anchors(
            self.picture, self.maps(1), sizes=d.reals(len(self.grids), 16, 90)
        )

    def maps(self, channels, spread=1, mean=0):
        values = (self.d.normal(self.d.batch, channels, *grid) for grid in self.grids)
        memory = torch.channels_last if self.picture[0] % 2 else torch.contiguous_format
        return [
            torch.from_numpy(x * spread + mean).contiguous(memory_format=memory) for x in values
        ]

    def made_by(self, generator):
        return generator(ImageList(torch.empty(1, 3, *self.picture), [self.picture]), self.maps(1))[
            0
        ]


@seeds
def test_anchors_have_torchvisions_bits(seed):
    d = Draw(seed)
    p = Pyramid(d)

    def lists(least, most, fewest=1):
        return [d.reals(d.int(fewest, 3), least, most) for _ in p.grids]

    given = {
        "sizes": d.pick(lists(5, 300), [(33, 65)] * len(p.grids), d.reals(len(p.grids), 5, 300)),
        "aspect_ratios": d.pick(lists(0.2, 4), (0.5, 1, 2)),
    }
    assert torch.equal(
        roikit.anchors(p.picture, p.maps(2), **given), p.made_by(AnchorGenerator(**given))
    )
    given = {
        "aspect_ratios": lists(1.5, 4, 0),
        "max_ratio": d.pick(0.9, 0.95),
        "scales": d.pick(None, d.reals(len(p.grids) + 1, 0.1, 1.1)),
        "steps": d.pick(None, [d.int(7, 99) for _ in p.grids]),
        "clip": d.pick(True, False),
    }
    want = p.made_by(DefaultBoxGenerator(**given))
    assert torch.equal(roikit.default_boxes(p.picture, p.maps(2), **given), want)


@seeds
def test_the_region_proposal_network(seed):
    d = Draw(seed)
    p = Pyramid(d)
    given = {"pre_nms_top_n": d.pick(30, 1000), "post_nms_top_n": d.pick(20, 300)}
    given |= {"nms_thresh": d.pick(0.3, 0.7), "score_thresh": d.pick(0, 0.8)}
    inputs = (p.maps(3), p.maps(12, d.pick(0.2, 2)), p.sizes, p.anchors)
    assert_same(roikit.proposal(*inputs, **given), peers.proposals(*inputs, **given))


@seeds
@pytest.mark.parametrize("model", peers.ONE_STAGE)
def test_one_stage_detections(model, seed):
    d = Draw(seed)
    p = Pyramid(d)
    given = {"model": model} | d.pick(
        {}, {"topk_candidates": 25}, {"score_thresh": 0.4, "nms_thresh": 0.2}
    )
    inputs = [p.maps(3 * d.int(2, 9), 2, -3), p.maps(12, d.pick(0.3, 3)), p.sizes, p.anchors]
    inputs += [p.maps(3)] if model == "fcos" else []
    want = peers.dense_detections(*inputs, **given)
    assert len(want[0]) > 0
    assert_same(roikit.dense_detections(*inputs, **given), want)


@seeds
def test_second_stage_detections(seed):
    d = Draw(seed)
    boxes = [torch.from_numpy(corners(d, d.int(image == 0, 90))) for image in range(d.batch)]
    rows, classes = sum(map(len, boxes)), d.int(2, 30)
    logits, deltas = (torch.from_numpy(3 * d.normal(rows, k * classes)) for k in (1, 4))
    inputs = (logits, deltas, boxes, [(d.int(60, 120), d.int(60, 120)) for _ in boxes])
    given = d.pick(
        {}, {"score_thresh": 0, "bbox_reg_weights": (9, 7, 2, 3)}, {"detections_per_img": 7}
    )
    assert_same(roikit.roi_detections(*inputs, **given), peers.roi_detections(*inputs, **given))


@seeds
@pytest.mark.parametrize("framework", ["", "tensorflow"])
def test_proposal(framework, seed):
    d = Draw(seed)
    given = {
        "framework": framework,
        "base_size": d.pick(16, 15, 64),
        "feat_stride": d.pick(8, 16),
        "ratio": d.reals(2, 0.4, 3),
        "scale": d.reals(3, 0.5, 4),
        "min_size": d.pick(0, 3, 8),
        # Small boxes tie at the score 0, in an order that the engine leaves open.
        "pre_nms_topn": d.int(5, d.height * d.width),
        "post_nms_topn": d.pick(10, 300),
        "nms_thresh": d.pick(0.3, 0.7),
        "box_size_scale": d.pick(1.0, 5.0),
        "box_coordinate_scale": d.pick(1.0, 10.0),
    } | {key: d.pick(True, False) for key in ("clip_before_nms", "clip_after_nms", "normalize")}
    info = np.float32(
        [given["feat_stride"] * side - 3 for side in (d.height, d.width)]
        + d.reals(d.int(1, 2), 0.5, 2)
    )
    inputs = [distinct(d, d.batch, 12, d.height, d.width), d.x(24) / 4, info]
    rois, scores = roikit.proposal(*inputs, **given)
    their_rois, their_scores = peers.openvino_operation("Proposal", 4, given, inputs)()
    # The engine leaves the scores of the filler unwritten.
    assert_same([rois, scores], [their_rois, np.where(their_rois[:, 1:].any(1), their_scores, 0)])
    logits = np.concatenate([np.log(1 - inputs[0][:, 6:]), np.log(inputs[0][:, 6:] + 1e-9)], 1)
    assert_same(
        roikit.proposal(logits, *inputs[1:], **given, score_activation=True), [rois, scores]
    )


@seeds
def test_refinedet(seed):
    d = Draw(seed)
    priors, classes, size = d.int(5, 60), d.int(2, 5), d.pick(4, 5)
    given = {
        key: d.pick(True, False) for key in ("share_location", "clip_before_nms", "clip_after_nms")
    }
    given |= {
        "nms_threshold": 0.4,
        "keep_top_k": [30],
        "confidence_threshold": 0.2,
        "objectness_score": 0.4,
    }
    given |= {"code_type": "caffe.PriorBoxParameter." + d.pick("CORNER", "CENTER_SIZE")}
    given |= {"normalized": size == 4, "input_height": 2, "input_width": 3}
    boxes = np.column_stack([np.zeros((priors, size - 4)), corners(d, priors, extent=1)])
    offsets = (d.batch, priors * 4 * (1 if given["share_location"] else classes))
    inputs = [d.normal(*offsets), distinct(d, d.batch, priors * classes)]
    inputs.append(np.float32([[boxes.ravel(), np.full(boxes.size, 0.1)]]))
    inputs += [distinct(d, d.batch, 2 * priors), d.normal(*offsets)]
    want = peers.openvino_operation("DetectionOutput", 8, given, inputs)()
    assert_same([roikit.detection_output(*inputs, **given)], want)


@seeds
def test_nms_in_openvino(seed):
    d = Draw(seed)
    given = {
        "box_encoding": d.pick("corner", "center"),
        "sort_result_descending": d.pick(True, False),
    }
    given["output_type"] = d.pick("i32", "i64")
    # Whole numbers, so that some overlaps are just the threshold.
    inputs = [
        corners(d, d.batch, 60, extent=9).round(),
        distinct(d, d.batch, 3, 60) - np.float32(0.2),
    ]
    inputs += [np.array([d.int(1, 40)]), np.float32([d.pick(0, 0.25, 0.5, 1)])]
    found = roikit.nms(
        *inputs[:2], inputs[3], dialect="openvino", max_output_boxes_per_class=inputs[2], **given
    )
    assert_same(found, peers.openvino_operation("NonMaxSuppression", 9, given, inputs)())
