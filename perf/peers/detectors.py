"""Whole detectors with seeded random weights, which find about 100 objects of varied sizes."""

from __future__ import annotations

import atexit
import functools
import importlib
import os
import shutil
import tempfile
from typing import Any
from unittest import mock

import torch
from torchvision.models import detection

DETECTIONS = 100
CLASSES = 91


def picture(height: int, width: int, seed: int = 0) -> Any:
    """Smooth, so that neighbouring boxes score alike, as in a photograph."""
    coarse = torch.rand(
        1, 3, height // 16, width // 16, generator=torch.Generator().manual_seed(seed)
    )
    return torch.nn.functional.interpolate(coarse, (height, width), mode="bilinear")[0]


def _steady(model: Any, given: Any, spreads: dict[Any, float]) -> None:
    """Runs it once, so that each batch norm's output has unit variance, and each layer of `spreads`
    has that deviation. Untrained layers would let values vanish, or grow without bound."""

    def measure(layer: Any, inputs: Any) -> None:
        # The variance is that of all channels, since a map may have a single pixel.
        layer.running_mean.copy_(inputs[0].mean((0, 2, 3)) * (inputs[0][0, 0].numel() > 4))
        layer.running_var.fill_((inputs[0] - layer.running_mean[:, None, None]).var())

    def rescale(layer: Any, inputs: Any, y: Any) -> Any:
        if layer in spreads:
            layer.bias.zero_()
            layer.weight *= spreads.pop(layer) / layer.forward(*inputs).std()
        return layer.forward(*inputs)

    norms = [one for one in model.modules() if isinstance(one, torch.nn.BatchNorm2d)]
    hooks = [one.register_forward_pre_hook(measure) for one in norms]
    hooks += [one.register_forward_hook(rescale) for one in spreads]
    with torch.no_grad():
        model(given)
    for hook in hooks:
        hook.remove()


def _last_layers(model: Any) -> dict[Any, float]:
    """Those that give logits and deltas, with the spread of a trained one's."""
    spreads = {"cls_logits": 1.0, "cls_score": 2.0, "bbox_pred": 0.3, "bbox_reg": 0.5}
    spreads |= {"mask_fcn_logits": 2.0, "kps_score_lowres": 2.0, "bbox_ctrness": 1.0}
    found = {}
    for name, layer in model.named_modules():
        if (last := name.rpartition(".")[2]) in spreads:
            found[layer] = spreads[last]
        elif name.rpartition(".")[0].endswith("_head.module_list"):  # SSD's, one for each level
            found[layer[-1] if isinstance(layer, torch.nn.Sequential) else layer] = 1.0
    return found


def from_torchvision(name: str, height: int = 800, width: int = 1216, **more: Any) -> Any:
    """`name` is that of torchvision's function. SSD resizes every picture to its own size."""
    torch.manual_seed(0)
    if "rcnn" not in name:
        more = {"detections_per_img": DETECTIONS} | more
    if "ssd" not in name:
        more = {"min_size": height, "max_size": width} | more
    model = getattr(detection, name)(weights=None, weights_backbone=None, **more).eval()
    _steady(model, [picture(height, width)], _last_layers(model))
    with torch.no_grad():
        # About one score in a hundred passes its threshold, as in a trained model.
        if "ssd" in name:
            for layer in model.head.classification_head.module_list:
                list(layer.modules())[-1].bias[:: more.get("num_classes", CLASSES)] += 9
        elif "rcnn" not in name:
            model.head.classification_head.cls_logits.bias -= 6
    return model.requires_grad_(False)


@functools.cache
def ultralytics() -> Any:
    """The package, with settings of its own and no use of the network."""
    settings = tempfile.mkdtemp(prefix="roikit-ultralytics-")
    atexit.register(shutil.rmtree, settings, ignore_errors=True)
    os.environ.update(
        YOLO_CONFIG_DIR=settings, YOLO_OFFLINE="1", YOLO_AUTOINSTALL="0", YOLO_VERBOSE="0"
    )
    with mock.patch.dict(os.environ):  # its import sets thread counts for other libraries
        importlib.import_module("ultralytics.models")
        return importlib.import_module("ultralytics")


def from_ultralytics(name: str, side: int = 640, candidates: int = 150) -> Any:
    """`name` is like yolo11n-seg. So many of a picture's boxes score above 0.25."""
    torch.manual_seed(0)
    yolo = ultralytics().YOLO(f"{name}.yaml")
    model, given = yolo.model.eval(), picture(side, side)[None]
    given[..., : side // 8, :] = given[..., -side // 8 :, :] = 114 / 255  # a letterbox
    for layer in model.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            # Around 0 a SiLU bends, and over many layers a livelier picture's scores all reach 1.
            layer.bias.data.fill_(2)
    head = model.model[-1]
    branches = {key: value for key, value in head.named_children() if "cv" in key}
    _steady(model, given, {level[-1]: 2.0 for branch in branches.values() for level in branch})
    with torch.no_grad():
        for key in (key for key in branches if key.endswith("cv3")):  # which gives the classes
            logits: list[Any] = []
            layers = [level[-1] for level in branches[key]]
            hooks = [
                layer.register_forward_hook(
                    lambda _layer, _x, y, to=logits: to.append(y.amax(1).flatten())
                )
                for layer in layers
            ]
            model(given)
            for hook in hooks:
                hook.remove()
            for layer in layers if logits else ():
                bar = torch.cat(logits).topk(candidates + 1).values[-2:].mean()
                layer.bias += torch.logit(torch.tensor(0.25)) - bar
    return yolo


def deformable_detr(**more: Any) -> Any:
    """On ResNet-50, unless `more` says otherwise."""
    import transformers

    torch.manual_seed(0)
    backbone = transformers.ResNetConfig(out_features=["stage2", "stage3", "stage4"])
    config = transformers.DeformableDetrConfig(**{"backbone_config": backbone} | more)
    model = transformers.DeformableDetrForObjectDetection(config).eval().requires_grad_(False)
    for name, weight in model.named_parameters():
        if "sampling_offsets.weight" in name or "attention_weights.weight" in name:
            torch.nn.init.normal_(weight, std=0.05)
    return model
