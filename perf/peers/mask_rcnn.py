"""torchvision's Mask R-CNN with seeded random weights, and a picture for it."""

from __future__ import annotations

from typing import Any


def mask_rcnn(height: int = 800, width: int = 1216) -> tuple[Any, Any]:
    import torch
    from torchvision.models.detection import maskrcnn_resnet50_fpn

    torch.manual_seed(0)
    model = maskrcnn_resnet50_fpn(
        weights=None, weights_backbone=None, min_size=height, max_size=width, box_score_thresh=0.012
    )
    coarse = torch.rand(1, 3, height // 16, width // 16)
    picture = torch.nn.functional.interpolate(coarse, (height, width), mode="bilinear")[0]
    # Untrained layers let values grow without bound, until the batch norms have seen a picture.
    for layer in model.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1
    given = model.eval().transform([picture])[0].tensors
    with torch.no_grad():
        model.backbone.train()(given)
    return model.eval(), picture
