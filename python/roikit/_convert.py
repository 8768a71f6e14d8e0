"""Writes the model of `roikit convert`. Each engine is imported only when it is asked for."""

from __future__ import annotations

import glob
import mmap
import os
import re
from pathlib import Path

from ._files import staged
from ._report import Report

# An ONNX tensor's entry "location" as protobuf stores it, up to the length of its value. A path is
# shorter than 2¹⁴ bytes, so the length takes one or two bytes of seven bits.
_LOCATION = re.compile(rb"\x0a\x08location\x12([\x80-\xff]?[\x00-\x7f])")
# Room for a byte-order mark and blank lines before an XML file's first tag.
_XML_HEAD_BYTES = 512


def convert(source: Path, target: Path) -> tuple[Report, str]:
    """Returns the report, and the library that the engine must load."""
    if not source.is_file():
        raise ValueError(f"{source} is not a file")
    if source.stat().st_size == 0:
        raise ValueError(f"{source} is empty; must be a model")
    if target.suffix == ".xml":
        return _for_openvino(source, target)
    return _for_onnxruntime(source, target)


def _for_onnxruntime(source: Path, target: Path) -> tuple[Report, str]:
    from . import _onnx, _onnx_weights, onnxruntime

    model = _onnx.load(source)
    outside = _onnx_weights.external(model, source)
    _onnx_weights.read(outside)
    report = onnxruntime.convert_in_place(model)
    weights = [target.parent / f"{target.name}.data"] if _onnx_weights.is_large(model) else []
    with staged([target, *weights], [source, *{file for _, file in outside}]) as folder:
        for file in weights:
            _onnx_weights.write(model, folder / file.name)
        (folder / target.name).write_bytes(model.SerializeToString())
    return report, onnxruntime.library_path()


def _side_files(source: Path) -> list[Path]:
    """What OpenVINO reads beside a model. It does not tell, and onnx may not be installed."""
    with source.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        if source.suffix == ".xml" or re.search(rb"<(\?xml|net\s)", data[:_XML_HEAD_BYTES]):
            return [source.with_suffix(".bin")]
        names = set()
        for entry in _LOCATION.finditer(data):
            length = sum((byte & 0x7F) << 7 * i for i, byte in enumerate(entry[1]))
            names.add(os.fsdecode(data[entry.end() : entry.end() + length]))
    # Paddle's weights, and the checkpoint of a TensorFlow MetaGraph.
    patterns = {".pdmodel": [".pdiparams"], ".meta": [".index", ".data-*"]}.get(source.suffix, [])
    for pattern in patterns:
        names |= {path.name for path in source.parent.glob(glob.escape(source.stem) + pattern)}
    folders = {source.parent, source.resolve().parent}
    return [folder / name for folder in folders for name in names if os.path.isfile(folder / name)]


def _for_openvino(source: Path, target: Path) -> tuple[Report, str]:
    import openvino as ov

    from . import openvino

    with staged([target, target.with_suffix(".bin")], [source, *_side_files(source)]) as folder:
        model, report = openvino.convert(source)
        ov.save_model(model, folder / target.name, compress_to_fp16=False)
        try:  # OpenVINO 2026.0 does not tell if a write fails
            openvino.read_converted(folder / target.name)
        except RuntimeError as error:
            raise OSError(f"{target} could not be written whole: {error}") from None
    return report, openvino.library_path()
