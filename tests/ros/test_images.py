"""Each encoding is written here from its definition, and must come back as the same colours."""

import io
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from tests.ros.fakes import image
from xiao_hei_vln.errors import InputError
from xiao_hei_vln.ros.convert import to_image

COLOURS = np.array([[(200, 30, 30), (30, 200, 30), (30, 30, 200)]], np.uint8)
RGB = COLOURS.repeat(16, axis=0).repeat(16, axis=1)
_BT601 = [[65.481, -37.797, 112.0], [128.553, -74.203, -93.786], [24.966, 112.0, -18.214]]
Y, U, V = np.moveaxis((RGB / 255 @ _BT601 + (16, 128, 128)).round().astype(np.uint8), -1, 0)
CHROMA = np.where(np.arange(48) % 2, V, U)


def bayer(pattern):
    tile = np.array(["rgb".index(letter) for letter in pattern]).reshape(2, 2)
    return np.take_along_axis(RGB, np.tile(tile, (8, 24))[..., None], axis=2)


def wide(pixels, order="<"):
    return (pixels.astype(np.uint16) * 256 + 99).astype(f"{order}u2").view(np.uint8)


def message(pixels, encoding, **changes):
    pixels = np.ascontiguousarray(pixels)
    rows = np.pad(pixels.reshape(len(pixels), -1), ((0, 0), (0, 6)))
    fields = {"width": 48, "height": 16, "step": rows.shape[1], "data": rows.tobytes()}
    fields |= {"encoding": encoding, "is_bigendian": 0, **changes}
    return SimpleNamespace(header=image(RGB).header, **fields)


def compressed(pixels, kind, named):
    Image.fromarray(pixels).save(data := io.BytesIO(), kind)
    return SimpleNamespace(header=image(RGB).header, format=named, data=data.getvalue())


CAMERAS = {
    "8UC3": message(RGB[..., ::-1], "8UC3"),
    "8UC4": message(np.dstack([RGB[..., ::-1], Y]), "8UC4"),
    "rgb16": message(wide(RGB), "rgb16"),
    "big-endian bgr16": message(wide(RGB[..., ::-1].copy(), ">"), "bgr16", is_bigendian=1),
    "yuv422": message(np.dstack([CHROMA, Y]), "yuv422"),
    "uyvy": message(np.dstack([CHROMA, Y]), "uyvy"),
    "yuv422_yuy2": message(np.dstack([Y, CHROMA]), "yuv422_yuy2"),
    "YUYV": message(np.dstack([Y, CHROMA]), "YUYV"),
    "nv12": message(np.vstack([Y, CHROMA[::2]]), "nv12"),
    "nv12, with all rows counted": message(np.vstack([Y, CHROMA[::2]]), "nv12", height=24),
    "nv21": message(np.vstack([Y, np.where(np.arange(48) % 2, U, V)[::2]]), "nv21"),
    **{p: message(bayer(p), f"bayer_{p}8") for p in ("rggb", "bggr", "gbrg", "grbg")},
    "bayer 16": message(wide(bayer("grbg")), "bayer_grbg16"),
    "no step": message(RGB, "rgb8", step=0, data=RGB.tobytes()),
    "jpeg": compressed(RGB, "JPEG", "rgb8; jpeg compressed bgr8"),
    "mjpeg in an Image": message(RGB, "mjpeg", data=compressed(RGB, "JPEG", "").data),
    "bayer in a png": compressed(bayer("rggb")[..., 0], "PNG", "bayer_rggb8; png compressed"),
}


@pytest.mark.parametrize("name", CAMERAS)
def test_a_camera_encoding_gives_its_colours(name):
    rgb = to_image(CAMERAS[name]).rgb()
    assert rgb.shape == RGB.shape
    assert np.allclose(rgb[8, 8::16], COLOURS[0], atol=4)


@pytest.mark.parametrize(
    "grey",
    [
        message(Y, "8UC1"),
        message(wide(Y), "mono16"),
        compressed(Y.astype(np.uint16) * 257, "PNG", "mono16; png compressed"),
    ],
)
def test_grey_is_read_at_any_depth(grey):
    assert (to_image(grey).rgb() == Y[..., None]).all()


@pytest.mark.parametrize(
    ("height", "degrees", "given"),
    [(120, 120, 0), (180, 180, 0), (150, 150, 0), (90, 90, 0), (270, 180, 180), (180, 120, 120)],
)
def test_a_mark_keeps_its_elevation_whatever_the_vertical_field_of_view(height, degrees, given):
    elevation = degrees * (0.5 - (np.arange(height) + 0.5) / height)
    pixels = np.zeros((height, 360, 3), np.uint8)
    pixels[abs(elevation - 30) < 3] = 255
    rgb = to_image(image(pixels), given).rgb()
    marked = np.flatnonzero(rgb[:, 0, 0]) + 0.5
    assert 120 * (0.5 - marked.mean() / len(rgb)) == pytest.approx(30, abs=0.5)


@pytest.mark.parametrize(
    ("bad", "said"),
    [
        (image(np.zeros((9, 16, 3), np.uint8)), "XIAO_HEI_ROS_IMAGE_VERTICAL_FOV"),
        (message(wide(Y), "16UC1"), "not a camera's"),
        (message(Y, "yuyv"), "do not hold"),
        (message(Y, "nv12"), "no size for"),
        (message(Y, "jpeg"), "not a whole JPEG"),
    ],
)
def test_what_is_no_camera_panorama_is_refused(bad, said):
    with pytest.raises(InputError, match=said):
        to_image(bad)
