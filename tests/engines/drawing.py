"""Draws seeded random cases, and holds roikit against their engines."""

import numpy as np
from peers.case import run_roikit
from peers.engines import ENGINES


class Draw:
    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.batch, self.height, self.width = self.int(1, 3), self.int(5, 30), self.int(5, 30)
        self.scale = self.pick(1.0, 0.5, 0.25, 0.0625, float(np.float32(0.3)))
        self.size = [self.int(1, 7), self.int(1, 7)]
        self.boxes = self.int(1, 20)

    def int(self, least, most):
        return int(self.random.integers(least, most + 1))

    def pick(self, *options):
        return options[self.int(0, len(options) - 1)]

    def reals(self, count, least, most):
        return self.random.uniform(least, most, count).round(2).tolist()

    def normal(self, *shape):
        return self.random.standard_normal(shape, dtype=np.float32)

    def x(self, channels):
        return self.normal(self.batch, channels, self.height, self.width)

    def rois(self, fractions=False):
        """Proper boxes, some of which hang over the map's edges."""
        corner = self.random.uniform(-0.1, 0.8, (self.boxes, 2))
        size = self.random.uniform(0.02, 0.7, (self.boxes, 2))
        unit = 1 if fractions else np.array([self.width, self.height]) / self.scale
        images = self.random.integers(0, self.batch, self.boxes)
        return np.column_stack([images, corner * unit, (corner + size) * unit]).astype(np.float32)

    def separate(self, index_type):
        rois = self.rois()
        return [self.x(self.int(1, 40)), rois[:, 1:].copy(), rois[:, 0].astype(index_type)]

    def sizes(self):
        image = [self.int(100, 600), self.int(100, 600)]
        return [np.array([self.height, self.width], np.int32), np.array(image, np.int32)]


def assert_same_answer(case, layout, atol):
    answers = ENGINES[case.dialect](case, 1)()
    for flags in (["--isa", "ref"], ["--layout", layout]):
        for ours, theirs in zip(run_roikit(case, *flags), answers, strict=True):
            np.testing.assert_allclose(
                ours, theirs, rtol=1e-5, atol=atol, strict=True, err_msg=f"{case} {flags}"
            )
