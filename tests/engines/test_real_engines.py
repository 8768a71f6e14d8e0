"""Seeded random cases give the same answers in roikit as in the engine that each dialect follows.

Paddle's CPU build has no YoloBoxHead and TensorRT has no CPU build, so neither is here.
"""

import numpy as np
import pytest
from drawing import Draw, assert_same_answer
from peers.case import Case

LAYOUTS = ["ncsp", "nspc", "nChw8c", "nChw16c"]


def roi_align_onnx(d):
    attributes = {
        "output_height": d.size[0],
        "output_width": d.size[1],
        "spatial_scale": d.scale,
        "sampling_ratio": d.int(0, 3),
        "mode": d.pick("avg", "max"),
        "coordinate_transformation_mode": d.pick("half_pixel", "output_half_pixel"),
    }
    return Case("RoiAlign", "onnx", attributes, d.separate(np.int64))


def roi_align_openvino(d):
    attributes = {
        "pooled_h": d.size[0],
        "pooled_w": d.size[1],
        "spatial_scale": d.scale,
        "sampling_ratio": d.int(0, 3),
        "mode": d.pick("avg", "max"),
        "aligned_mode": d.pick("asymmetric", "half_pixel", "half_pixel_for_nn"),
    }
    return Case("RoiAlign", "openvino", attributes, d.separate(np.int32))


def torchvision_case(d, op, groups, **attributes):
    attributes |= {"output_size": d.size, "spatial_scale": d.scale}
    return Case(op, "torchvision", attributes, [d.x(d.int(1, 20) * groups), d.rois()])


def roi_align_torchvision(d):
    aligned = d.pick(True, False)
    return torchvision_case(d, "RoiAlign", 1, sampling_ratio=d.int(-1, 3), aligned=aligned)


def ps_roi_align_torchvision(d):
    return torchvision_case(d, "PsRoiAlign", d.size[0] * d.size[1], sampling_ratio=d.int(-1, 3))


def roi_pool_torchvision(d):
    return torchvision_case(d, "RoiPool", 1)


def ps_roi_pool_torchvision(d):
    return torchvision_case(d, "PsRoiPool", d.size[0] * d.size[1])


def roi_pool_onnx(d):
    attributes = {"pooled_shape": d.size, "spatial_scale": d.scale}
    return Case("RoiPool", "onnx", attributes, [d.x(d.int(1, 40)), d.rois()])


def roi_pool_openvino(d):
    method = d.pick("max", "bilinear")
    attributes = {"pooled_h": d.size[0], "pooled_w": d.size[1], "spatial_scale": d.scale}
    inputs = [d.x(d.int(1, 40)), d.rois(fractions=method == "bilinear")]
    return Case("RoiPool", "openvino", attributes | {"method": method}, inputs)


def edges_add_up(length, bins):
    size = np.float32(length) / np.float32(bins)
    added, multiplied = np.cumsum(np.full(bins, size)), np.arange(1, bins + 1, dtype="f4") * size
    return all(np.array_equal(whole(added), whole(multiplied)) for whole in (np.floor, np.ceil))


def roi_pool_mnn(d):
    """The dialect is that of MNN's OpenCL kernel, which multiplies to find a bin's edges. Its CPU
    kernel adds them up, so this draws boxes on which the two agree."""

    def agree(roi):
        corners = np.trunc(roi[1:] * np.float32(d.scale) + np.copysign(0.5, roi[1:]))
        width, height = corners[2:] - corners[:2] + 1
        return edges_add_up(height, d.size[0]) and edges_add_up(width, d.size[1])

    d.boxes += 10
    rois = np.array([roi for roi in d.rois() if agree(roi)])
    attributes = {"pooledHeight": d.size[0], "pooledWidth": d.size[1], "spatialScale": d.scale}
    return Case("RoiPool", "mnn", attributes, [d.x(d.int(1, 40)), rois])


def ps_roi_pool_openvino(d):
    bilinear, depth, cells = d.pick(True, False), d.int(1, 20), (d.int(1, 3), d.int(1, 3))
    attributes = {
        "output_dim": depth,
        "group_size": d.size[0],
        "spatial_scale": 1.0 if bilinear else d.scale,
        "mode": "bilinear" if bilinear else "average",
        "spatial_bins_y": cells[0],
        "spatial_bins_x": cells[1],
    }
    groups = cells[0] * cells[1] if bilinear else d.size[0] ** 2
    return Case("PsRoiPool", "openvino", attributes, [d.x(depth * groups), d.rois(bilinear)])


def deformable_ps_roi_pool_openvino(d):
    classes, parts = d.int(1, 3), d.int(1, 4)
    depth = classes * d.int(1, 10)
    attributes = {
        "output_dim": depth,
        "group_size": d.size[0],
        "spatial_scale": d.scale,
        "spatial_bins_y": d.int(1, 4),
        "spatial_bins_x": d.int(1, 4),
        "part_size": parts,
        "trans_std": 0.125,
    }
    inputs = [d.x(depth * d.size[0] ** 2), d.rois(), d.normal(d.boxes, 2 * classes, parts, parts)]
    return Case("DeformablePsRoiPool", "openvino", attributes, inputs[: d.pick(2, 3, 3)])


def prior_attributes(d):
    count = d.int(1, 3)
    return {
        "min_size": d.reals(count, 10, 60),
        "max_size": d.reals(count, 70, 200),
        "aspect_ratio": d.reals(d.int(1, 3), 1.2, 4),
        "flip": d.pick(True, False),
        "clip": d.pick(True, False),
        "offset": d.pick(0.5, 0.25),
        "variance": d.reals(d.pick(1, 4), 0.05, 0.3),
    }


def prior_box_openvino(d):
    attributes = prior_attributes(d) | {"step": d.pick(0.0, 8.0, 12.5)}
    kind = d.pick("plain", "ratios first", "relative", "dense")
    attributes["min_max_aspect_ratios_order"] = kind != "ratios first"
    if kind == "relative":
        relative = {"min_size": d.reals(2, 0.1, 0.5), "step": d.pick(-1.0, 0.125)}
        attributes |= relative | {"scale_all_sizes": False}
        del attributes["max_size"]
    if kind == "dense":
        attributes |= {"fixed_size": d.reals(2, 16, 90), "density": [2.0, 3.0]}
        del attributes["min_size"], attributes["max_size"]
    return Case("PriorBox", "openvino", attributes, d.sizes())


def prior_box_opencv(d):
    attributes = prior_attributes(d) | d.pick({}, {"step": 8.5}, {"step_h": 6.0, "step_w": 9.0})
    if d.pick(True, False):
        del attributes["min_size"], attributes["max_size"], attributes["aspect_ratio"]
        attributes |= {"width": d.reals(3, 5, 90), "height": d.reals(3, 5, 90)}
    if d.pick(True, False):
        del attributes["offset"]
        attributes |= {"offset_h": d.reals(2, 0, 1), "offset_w": d.reals(2, 0, 1)}
    attributes["normalized_bbox"] = d.pick(True, True, False)
    return Case("PriorBox", "opencv", attributes, d.sizes())


def prior_box_clustered_openvino(d):
    attributes = {key: prior_attributes(d)[key] for key in ("clip", "offset", "variance")}
    attributes |= {"width": d.reals(3, 5, 90), "height": d.reals(3, 5, 90)}
    attributes |= d.pick({}, {"step": 8.5}, {"step_h": 6.0, "step_w": 9.0})
    return Case("PriorBoxClustered", "openvino", attributes, d.sizes())


@pytest.mark.parametrize("seed", range(24))
@pytest.mark.parametrize(
    "make",
    [
        roi_align_onnx,
        roi_align_openvino,
        roi_align_torchvision,
        ps_roi_align_torchvision,
        roi_pool_torchvision,
        roi_pool_onnx,
        roi_pool_openvino,
        roi_pool_mnn,
        ps_roi_pool_openvino,
        ps_roi_pool_torchvision,
        deformable_ps_roi_pool_openvino,
        prior_box_openvino,
        prior_box_opencv,
        prior_box_clustered_openvino,
    ],
)
def test_same_answer_as_the_engine(make, seed):
    assert_same_answer(make(Draw(seed)), LAYOUTS[seed % 4], atol=5e-5)
