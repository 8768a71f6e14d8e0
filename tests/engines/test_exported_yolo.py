"""An exported oriented YOLO: its fusion, Ultralytics' own sessions, and `convert --check`."""

import re
import sys

import numpy as np
import onnxruntime
import pytest
import roikit.__main__
import roikit.onnxruntime
import torch
from exported import Export, saved, with_constant
from peers.detectors import from_ultralytics, picture, ultralytics
from peers.exports import export_yolo

SIDE = 96


def exported(folder, **options):
    # Of the 189 boxes, those that fail would tie at 0, and each engine has its order for ties.
    yolo = from_ultralytics("yolo11n-obb", SIDE, 188)
    return export_yolo(yolo, folder / "obb.onnx", nms=True, imgsz=SIDE, **options)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return exported(tmp_path_factory.mktemp("yolo"))


@pytest.fixture
def command(monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["roikit", *map(str, arguments)])
        return roikit.__main__.main(), "".join(capsys.readouterr())

    return run


def pictures(batch, height=SIDE, width=SIDE):
    return torch.stack([picture(height, width, seed) for seed in range(batch)]).numpy()


@pytest.mark.parametrize("engine", ["onnxruntime", "openvino"])
def test_the_detections_are_the_same(path, engine):
    model = Export(path, engine)
    assert (model.replaced, model.left) == (["SelectDetections"], {})
    [rows] = model.check(pictures(1))
    assert (rows[0, :, 4] > 0).sum() >= 10


def test_a_dynamic_export_that_was_not_simplified(tmp_path):
    model = Export(exported(tmp_path, dynamic=True, batch=2, simplify=False))
    assert (model.replaced, model.left) == (["SelectDetections"] * 2, {})
    model.check(pictures(2))
    model.check(pictures(1, 64, 128))


def test_another_overlap_is_left(path, tmp_path):
    model = Export(saved(with_constant(path, 12, 16), tmp_path))
    assert model.left["SelectDetections"].startswith("its ProbIoU differs")


def test_enable_reaches_a_librarys_own_session(path, command, tmp_path):
    assert command("convert", path, tmp_path / "fast.onnx")[0] == 0
    image = (picture(SIDE, SIDE).permute(1, 2, 0).flip(2) * 255).byte().numpy()

    def predict(file):
        return ultralytics().YOLO(file, task="obb").predict(image, imgsz=SIDE)[0].obb.data

    wanted = predict(path)
    assert len(wanted) >= 10
    with roikit.onnxruntime.enable():
        for file in (path, tmp_path / "fast.onnx"):
            before = roikit.onnxruntime.calls()
            torch.testing.assert_close(predict(file), wanted)
            assert roikit.onnxruntime.calls() > before
    with pytest.raises(Exception, match="roikit"):
        onnxruntime.InferenceSession(tmp_path / "fast.onnx")


def test_enable_leaves_alone_a_model_that_the_session_saves(path, tmp_path):
    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath = str(tmp_path / "optimised.onnx")
    roikit.onnxruntime.enable()
    try:
        report = onnxruntime.InferenceSession(path, options).roikit_report
    finally:
        roikit.onnxruntime.disable()
    assert report.replaced == []
    assert not hasattr(onnxruntime.InferenceSession(tmp_path / "optimised.onnx"), "roikit_report")


@pytest.mark.parametrize("target", ["fast.onnx", "fast.xml"])
def test_check_prints_the_difference_and_both_times(path, target, command, tmp_path, monkeypatch):
    monkeypatch.setattr("roikit._comparison._SECONDS", 0)
    np.save(tmp_path / "x.npy", pictures(1))
    given = f"--input=images={tmp_path / 'x.npy'}"
    status, text = command("convert", "--check", path, tmp_path / target, given)
    assert status == 0, text
    assert float(re.search(r"the largest difference is (\S+)", text)[1]) < 1e-3
    assert re.search(rf"obb.onnx takes \S+ ms, and {target} \S+ ms", text)


def test_check_fails_if_the_outputs_differ(path, command, tmp_path, monkeypatch):
    monkeypatch.setattr("roikit._comparison._SECONDS", 0)
    convert, other = roikit.__main__.convert, saved(with_constant(path, 12, 0.01), tmp_path)
    monkeypatch.setattr("roikit.__main__.convert", lambda _, target: convert(other, target))
    status, text = command("convert", "--check", path, tmp_path / "fast.onnx")
    assert (status, "the outputs differ" in text) == (1, True)
