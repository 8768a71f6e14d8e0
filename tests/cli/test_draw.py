"""`roikit draw`, on the rows that detectors give and the pictures that cameras take."""

import base64
import io
import struct
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image, ImageOps
from program import roikit

GRAPHS = Path(__file__).parents[2] / "examples" / "graphs"
ORIENTATION, MAKE, GPS = 0x0112, 0x010F, 0x8825


@pytest.fixture(autouse=True)
def picture(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Image.new("L", (40, 20)).save("picture.png")


def draw(rows, *flags, picture="picture.png"):
    if not isinstance(rows, str):
        np.save("rows.npy", np.asarray(rows))
    source = rows if isinstance(rows, str) else "rows.npy"
    return roikit("draw", source, "--out", "out.svg", "--picture", picture, *flags)


def elements(tag):
    return ElementTree.parse("out.svg").findall(f"{{*}}{tag}")


def drawn(rows, *flags, **picture):
    done = draw(rows, *flags, **picture)
    assert done.returncode == 0, done.stderr
    keys = ("x", "y", "width", "height")
    boxes = [[float(rect.get(key)) for key in keys] for rect in elements("rect")]
    return boxes[::-1], [text.text for text in elements("text")][::-1]


def assert_refused(done, words):
    assert (done.returncode, words in done.stderr) == (2, True), done.stderr
    assert not Path("out.svg").exists()


@pytest.mark.parametrize("flags", [(), ("--frame", 1, 1)])
def test_fractions_are_stretched_over_the_picture(flags):
    rows = [[0, 1, 0.75, 0.25, 0.5, 0.5, 1.25], [1, 2, 0.5, 0, 0, 1, 1], [-1] + [0] * 6, [9.5] * 7]
    assert drawn([[rows]], *flags) == ([[10, 10, 10, 15]], ["1 0.75"])
    assert drawn([[rows]], *flags, "--index", 1) == ([[0, 0, 40, 20]], ["2 0.50"])


def test_a_mix_of_fractions_and_pixels_needs_a_frame():
    assert_refused(draw([[0, 0, 0.5, 0.5], [0, 0, 1, 1], [0, 0, 3, 1]]), "--frame 1 1")


@pytest.mark.parametrize(
    ("row", "flags", "caption"),
    [
        ([3, 0.75, 4, 5, 14, 20], (), "3 0.75"),
        ([4, 5, 14, 20, 0.75, 3], (), "3 0.75"),
        ([4, 5, 14, 20, 0.75, 0], (), "0 0.75"),
        ([4, 5, 14, 20, 0.75], ("--columns", "box,score"), "0.75"),
        ([4, 5, 14, 20, 17, 0.75, 3, 9], ("--columns", "box,skip,score,class"), "3 0.75"),
        ([0, 4, 5, 14, 20, 3, 0.75], ("--columns", "image,box,class,score"), "3 0.75"),
    ],
)
def test_columns_are_worked_out_or_named(row, flags, caption):
    assert drawn([[row, [0] * len(row)]], *flags) == ([[4, 5, 10, 15]], [caption])


@pytest.mark.parametrize(
    ("row", "flags", "words"),
    [
        ([0, 0.5, 0.25, 0.75, 0.5, 1], (), "--columns box,score,class"),
        ([4, 5, 14, 20, 75, 3], (), "--columns"),
        ([4, 5, 14, 20, 17, 0.75, 3], (), "--columns"),
        ([4, 5, 14, 20, 0.75], (), "--columns"),
        ([4, 5, 14, 20], ("--columns", "box,score"), "a row has 4"),
        ([4, 5, 14, 20], ("--columns", "boxes"), 'nearest is "box"'),
        ([4, 5, 14, 20], ("--columns", "score"), "must have box"),
        ([4, 5, 14, 20], ("--index", 1), "--index is 1; must be in [0, 1)"),
    ],
)
def test_rows_that_are_not_clear_are_refused(row, flags, words):
    assert_refused(draw([row], *flags), words)


def test_index_picks_one_image_of_a_batch():
    boxes = np.uint64([[[n, 5, 14, 20]] for n in range(3)])
    assert_refused(draw(boxes, "--index", 3), "--index is 3; must be in [0, 3)")
    assert drawn(boxes)[0] == [[0, 5, 14, 15]]
    assert drawn(boxes, "--index", 2)[0] == [[2, 5, 12, 15]]


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_any_line_end_ends_a_label(end):
    Path("labels.txt").write_bytes(end.join(["sky", "", "<cat> & dog", ""]).encode("utf-8-sig"))
    rows = [[number, 0.75, 4, 5, 14, 20] for number in (0, 2, 3)]
    assert drawn(rows, "--labels", "labels.txt")[1] == ["sky 0.75", "<cat> & dog 0.75", "3 0.75"]


def test_it_takes_the_outputs_of_a_run():
    assert roikit("run", GRAPHS / "yolo.json", "--out", "run").returncode == 0
    assert_refused(draw("run", picture="run/0.npy"), "PNG, JPEG")
    assert len(drawn("run")[0]) == np.load("run/0.npy")[0, 0]


def embedded(name):
    drawn([[4, 5, 14, 20]], picture=name)
    (image,) = elements("image")
    data = base64.b64decode(image.get("href").partition(",")[2])
    assert Image.open(io.BytesIO(data)).size == (int(image.get("width")), int(image.get("height")))
    return data


def quarters():
    colours = np.uint8([[[255, 0, 0], [0, 255, 0]], [[0, 0, 255], [255, 255, 255]]])
    return Image.fromarray(colours.repeat(16, 0).repeat(32, 1))


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize(("name", "error"), [("a.jpg", 8), ("a.png", 0)])
def test_only_the_upright_pixels_are_embedded(name, error, orientation):
    exif = Image.Exif()
    exif.update({ORIENTATION: orientation, MAKE: "private", GPS: {18: "private"}})
    exif.endian = "<>"[orientation % 2]
    quarters().save(name, exif=exif, quality=100, subsampling=0)
    want = np.array(ImageOps.exif_transpose(Image.open(name)))
    Path(name).write_bytes(Path(name).read_bytes() + b"private")
    data = embedded(name)
    assert b"private" not in data
    assert not Image.open(io.BytesIO(data)).getexif()
    np.testing.assert_allclose(np.array(Image.open(io.BytesIO(data)), int), want, atol=error)


def test_the_orientation_is_found_behind_other_segments():
    exif = Image.Exif()
    exif[ORIENTATION] = 6
    quarters().save("a.jpg", exif=exif, progressive=True)
    file, xmp = Path("a.jpg").read_bytes(), b"http://ns.adobe.com/xap/1.0/\0" + b" " * 60000
    others = b"".join(m + struct.pack(">H", len(xmp) + 2) + xmp for m in (b"\xff\xe1", b"\xff\xfe"))
    Path("a.jpg").write_bytes(file[:2] + others + file[2:])
    assert Image.open(io.BytesIO(embedded("a.jpg"))).size == (32, 64)


@pytest.mark.parametrize("name", ["a.gif", "a.bmp"])
def test_other_formats_keep_their_pixels(name):
    quarters().save(name)
    got = Image.open(io.BytesIO(embedded(name))).convert("RGB")
    np.testing.assert_array_equal(np.array(got), np.array(quarters()))


def test_a_damaged_or_huge_picture_is_refused():
    file = Path("picture.png").read_bytes()
    Path("cut.png").write_bytes(file[:45])
    assert_refused(draw([[4, 5, 14, 20]], picture="cut.png"), "cut.png")
    Path("huge.png").write_bytes(file[:16] + struct.pack(">II", 20000, 20000) + file[24:])
    assert_refused(draw([[4, 5, 14, 20]], picture="huge.png"), "2^28")


def test_masks_and_keypoints_follow_their_rows_past_filler():
    masks = np.zeros((3, 2, 4), bool)
    masks[2, 1, 1:3] = True
    np.save("masks.npy", masks)
    np.save("points.npy", [[[1, 1, 0.1]], [[2, 2, 1]], [[12, 15, 0.9]]])
    rows = [[0, 0, 9, 9], [0, 0, 0, 0], [10, 10, 30, 20]]
    drawn(rows, "--masks", "masks.npy", "--keypoints", "points.npy")
    assert [(x.get("d"), x.get("transform")) for x in elements("path")] == [
        ("M1 1h2v1h-2z", "scale(10 10)")
    ]
    assert [(x.get("cx"), x.get("cy")) for x in elements("circle")] == [("12.0", "15.0")]


def test_too_few_masks_are_refused():
    np.save("masks.npy", np.zeros((1, 2, 4)))
    assert_refused(draw([[0, 0, 9, 9]] * 2, "--masks", "masks.npy"), "2 rows of boxes")
    assert_refused(draw([[0, 0, 9, 9]], "--keypoints", "masks.npy"), "x and y")


def test_an_oriented_box_is_turned_clockwise_in_rows_and_in_a_folder():
    Path("out").mkdir()
    outputs = [[[1]], [[[20, 10, 8, 4]]], [[0.5]], [[3]], [[0]], [[[np.pi / 2]]]]
    for i, values in enumerate(outputs):
        np.save(f"out/{i}.npy", values)
    for given in (([[20, 10, 8, 4, np.pi / 2]], "--columns", "box,angle"), ("out", "--rotated")):
        drawn(*given)
        assert [x.get("points") for x in elements("polygon")] == [
            "22.0,6.0 22.0,14.0 18.0,14.0 18.0,6.0"
        ]
