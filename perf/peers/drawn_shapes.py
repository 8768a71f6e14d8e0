"""Pictures of bright rectangles and ellipses, with the targets that a detector trains on."""

from __future__ import annotations

from typing import Any

import torch


def drawn_shapes(
    pictures: int, height: int, width: int, objects: int, seed: int, device: str = "cpu"
) -> tuple[list[Any], list[dict[str, Any]]]:
    """A rectangle has the label 1, and an ellipse 2."""
    random = torch.Generator().manual_seed(seed)
    extent = torch.tensor([width, height])
    columns, rows = torch.arange(width) + 0.5, torch.arange(height)[:, None] + 0.5
    images, targets = [], []
    for _ in range(pictures):
        half = (0.08 + 0.17 * torch.rand(objects, 2, generator=random)) * extent
        centre = half + torch.rand(objects, 2, generator=random) * (extent - 2 * half)
        labels = torch.randint(1, 3, (objects,), generator=random)
        across = (columns - centre[:, 0, None, None]).abs() / half[:, 0, None, None]
        down = (rows - centre[:, 1, None, None]).abs() / half[:, 1, None, None]
        is_rectangle = labels[:, None, None] == 1
        masks = torch.where(is_rectangle, across.maximum(down), across.hypot(down)) <= 1
        image = torch.rand(3, height, width, generator=random) / 8
        for mask, label in zip(masks, labels, strict=True):
            image[label][mask] = 1
        boxes = torch.cat([centre - half, centre + half], 1)
        target = {"boxes": boxes, "labels": labels, "masks": masks.to(torch.uint8)}
        images.append(image.to(device))
        targets.append({name: value.to(device) for name, value in target.items()})
    return images, targets
