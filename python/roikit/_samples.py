"""Values for a model's inputs: the user's files, or drawn ones."""

from __future__ import annotations

import sys
from typing import Any, NamedTuple

import numpy as np

USUAL_SHAPE = (1, 3, 800, 1216)
USUAL_ROIS = 1000


_OLDER_NAMES = {"float": "float32", "double": "float64"}


class ModelInput(NamedTuple):
    name: str
    shape: list[int | None]
    """None where the model leaves a size free."""
    dtype: Any


def inputs_of_session(session: Any, path: Any) -> list[ModelInput]:
    """In ONNX Runtime."""
    inputs = []
    for port in session.get_inputs():
        if not port.type.startswith("tensor("):
            raise ValueError(f"input {port.name} of {path} is a {port.type}; must be a tensor")
        element = port.type.removeprefix("tensor(").removesuffix(")")
        shape = [size if isinstance(size, int) else None for size in port.shape]
        inputs.append(ModelInput(port.name, shape, np.dtype(_OLDER_NAMES.get(element, element))))
    return inputs


def inputs_of_compiled(compiled: Any) -> list[ModelInput]:
    """In OpenVINO."""
    inputs = []
    for place, port in enumerate(compiled.inputs):
        sizes = port.get_partial_shape() if port.get_partial_shape().rank.is_static else []
        shape = [size.get_length() if size.is_static else None for size in sizes]
        name = port.get_any_name() if port.get_names() else str(place)
        inputs.append(ModelInput(name, shape, port.get_element_type().to_dtype()))
    return inputs


class SampleRequest(NamedTuple):
    """The user's sample. What it lacks is drawn."""

    files: list[str]
    """Each as NAME=FILE, or just FILE for a model with one input."""
    shape: list[int]
    """N, C, H and W, for the sizes that a picture or a map leaves free."""
    rois: int
    """For any other free size."""

    def values_for(self, inputs: list[ModelInput]) -> dict[str, Any]:
        values = dict(self._read(entry, inputs) for entry in self.files)
        if drawn := [port.name for port in inputs if port.name not in values]:
            print(
                f"roikit: drawing {', '.join(drawn)}; --input NAME=FILE.npy gives real boxes",
                file=sys.stderr,
            )
        random = np.random.default_rng(0)
        return values | {
            port.name: self.draw(port, random) for port in inputs if port.name in drawn
        }

    @staticmethod
    def _read(entry: str, inputs: list[ModelInput]) -> tuple[str, Any]:
        # A name may hold "=", and so may a path.
        named = [port for port in inputs if entry.startswith(f"{port.name}=")]
        if not named and len(inputs) != 1:
            names = ", ".join(port.name for port in inputs)
            raise ValueError(f"--input is {entry!r}; must be NAME=FILE.npy, with one of {names}")
        port = max(named or inputs, key=lambda port: len(port.name))
        file = entry.removeprefix(f"{port.name}=")
        with open(file, "rb") as stream:
            try:
                values = np.lib.format.read_array(stream)
            except ValueError as error:
                raise ValueError(
                    f"--input {file} must be a .npy file of numbers: {error}"
                ) from None
        fits = len(port.shape) == values.ndim and all(
            size in (None, given) for size, given in zip(port.shape, values.shape, strict=True)
        )
        if port.shape and not fits:
            wanted = ", ".join("any" if size is None else str(size) for size in port.shape)
            raise ValueError(f"{file} has shape {list(values.shape)}; {port.name} takes [{wanted}]")
        return port.name, values.astype(port.dtype)

    def draw(self, port: ModelInput, random: np.random.Generator) -> Any:
        rank = len(port.shape)
        holds_boxes = rank in (2, 3) and port.shape[-1] in (4, 5)
        is_picture = rank == 4 or (rank == 3 and port.shape[0] == 3 and not holds_boxes)
        usual = self.shape[-rank:] if is_picture else [1, *[self.rois] * (rank - 1)][:rank]
        if rank == 1 or (rank == 2 and holds_boxes):
            usual = [self.rois] * rank
        shape = [size or other for size, other in zip(port.shape, usual, strict=True)]
        if not np.issubdtype(port.dtype, np.floating):
            most = 256 if is_picture else 1  # other integers are mostly the indices of images
            return random.integers(0, most, shape).astype(port.dtype)
        if "info" in port.name.lower():  # im_info or image_info
            row = [*self.shape[2:], *[1] * shape[-1]][: shape[-1]]
            return np.broadcast_to(row, shape).astype(port.dtype)
        values = random.random(shape)
        if holds_boxes:
            picture = np.array(self.shape[:1:-1])
            centres, halves = values[..., -4:-2] * picture, values[..., -2:] ** 2 * picture / 4
            values = np.concatenate([0 * values[..., 4:], centres - halves, centres + halves], -1)
        return values.astype(port.dtype)
