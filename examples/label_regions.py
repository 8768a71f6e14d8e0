#!/usr/bin/env python3
"""Finds things in a photograph with a plain classifier: one pass of the network, many regions.

It pools boxes from the last feature map of ResNet-18, classifies each with the network's own
classifier, and draws the best. It needs `pip install timm scikit-image`, and fetches the weights.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import roikit
import skimage.data
import timm
import torch
from PIL import Image


def sliding_boxes(height: int, width: int) -> torch.Tensor:
    """Rows of x1, y1, x2, y2, at several sizes and shapes."""
    rows = [
        (x, y, x + across * width, y + down * height)
        for down in (0.25, 0.4, 0.6, 0.8)
        for across in (0.2, 0.3, 0.45, 0.6)
        for y in np.linspace(0, (1 - down) * height, 8)
        for x in np.linspace(0, (1 - across) * width, 8)
    ]
    return torch.tensor(rows, dtype=torch.float32)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    sample = Path(skimage.data.__file__).parent / "coffee.png"
    parser.add_argument("picture", nargs="?", type=Path, default=sample)
    parser.add_argument("--out", type=Path, default=Path("regions.svg"))
    parser.add_argument("--most", type=int, default=3, help="how many things to draw")
    arguments = parser.parse_args()

    model = timm.create_model("hf_hub:timm/resnet18.a1_in1k", pretrained=True).eval()
    pixels = np.asarray(Image.open(arguments.picture).convert("RGB"), np.float32) / 255
    mean, std = (torch.tensor(model.pretrained_cfg[key]) for key in ("mean", "std"))
    image = ((torch.from_numpy(pixels) - mean) / std).permute(2, 0, 1)[None]

    boxes = sliding_boxes(*pixels.shape[:2])
    with torch.inference_mode():
        features = model.forward_features(image)
        pooled = roikit.roi_align(features, [boxes], 7, spatial_scale=1 / 32, aligned=True)
        scores, classes = model.forward_head(pooled).softmax(1).max(1)
    kept = roikit.nms(boxes, scores, 0.3).tolist()
    # A classifier sees a thing from far around it, so each class keeps only its best box.
    first_of_class = {int(classes[i]): i for i in reversed(kept)}
    best = sorted(first_of_class.values(), key=kept.index)[: arguments.most]

    names = [text.partition(",")[0] for text in timm.data.ImageNetInfo().label_descriptions()]
    for i in best:
        print(f"{names[classes[i]]}: {scores[i]:.2f} at {boxes[i].int().tolist()}")
    with tempfile.TemporaryDirectory() as folder:
        rows, labels = Path(folder) / "rows.npy", Path(folder) / "labels.txt"
        np.save(rows, torch.column_stack([classes, scores, boxes])[best].numpy())
        labels.write_text("\n".join(names), encoding="utf-8")
        flags = ["--picture", arguments.picture, "--labels", labels, "--out", arguments.out]
        subprocess.run([sys.executable, "-m", "roikit", "draw", rows, *flags], check=True)
    print(f"Wrote {arguments.out}")


if __name__ == "__main__":
    main()
