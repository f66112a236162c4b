import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.ros.fakes import SCAN, TERRAIN, cloud, image
from xiao_hei_vln.errors import InputError
from xiao_hei_vln.ros.convert import to_image, to_scan, to_terrain

POINTS = np.array([[1, 2, 0, 0], [3, -4, 0.5, 0.25], [5, 6, 1, 1], [-7, 8, 0.25, 0]], np.float32)
XYZ = {name: SCAN[name] for name in "xyz"}
PIXELS = np.random.default_rng(0).integers(0, 256, (20, 60, 3), np.uint8)


def test_terrain_height_is_read_at_offset_16_and_not_from_the_padding():
    terrain = to_terrain(cloud(POINTS, TERRAIN, step=32, seconds=1_800_000_000.25), "ext_20m")
    assert terrain.points.tolist() == POINTS.tolist()
    assert (terrain.range, terrain.header.stamp.sec) == ("ext_20m", 1_800_000_000)


def test_a_scan_without_intensity_does_not_take_the_padding_for_it():
    scan = to_scan(cloud(POINTS, XYZ))
    assert scan.points.tolist() == (POINTS * [1, 1, 1, 0]).tolist()


@given(st.data())
def test_any_layout_gives_the_same_points(data):
    layout, offset = {}, 0
    for name in data.draw(st.permutations(list(SCAN))):
        offset += data.draw(st.integers(0, 5))
        kind = data.draw(st.sampled_from(["f4", "f8"]))
        layout[name] = (offset, kind)
        offset += int(kind[1])
    message = cloud(
        POINTS,
        layout,
        step=offset + data.draw(st.integers(0, 7)),
        height=data.draw(st.sampled_from([1, 2, 4])),
        row_padding=data.draw(st.integers(0, 9)),
        order=data.draw(st.sampled_from("<>")),
    )
    assert to_terrain(message).points.tolist() == POINTS.tolist()


def test_an_integer_intensity_and_a_row_step_of_zero_are_read():
    message = cloud([1, 2, 3, 200], {**XYZ, "intensity": (12, "u1")}, step=13)
    message.row_step = 0
    assert to_scan(message).points.tolist() == [[1, 2, 3, 200]]


@pytest.mark.parametrize("convert", [to_scan, to_terrain])
def test_empty_and_nan_filled_clouds_have_no_points(convert):
    assert convert(cloud([], {})).points.shape == (0, 4)
    assert convert(cloud(np.full((5, 4), np.nan))).points.shape == (0, 4)


def test_a_scan_loses_filler_and_infinite_points_but_not_those_with_no_intensity():
    message = cloud([[0, 0, 0, 7], [np.inf, 0, 0, 0], [1, 2, 3, np.nan]])
    assert to_scan(message).points.tolist() == [[1, 2, 3, 0]]


def test_terrain_keeps_the_ground_at_the_origin():
    assert len(to_terrain(cloud([0, 0, 0, 0])).points) == 1


def test_terrain_without_heights_is_refused_rather_than_taken_for_free_ground():
    with pytest.raises(InputError, match="no 'intensity' field"):
        to_terrain(cloud(POINTS, XYZ))


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda message: setattr(message, "data", message.data[:-1]), "63 bytes do not hold"),
        (lambda message: setattr(message, "width", 2**31), "do not hold"),
        (lambda message: setattr(message, "point_step", 0), "do not hold"),
        (lambda message: setattr(message.fields[2], "offset", 14), "'z' lies outside"),
        (lambda message: setattr(message.fields[0], "datatype", 0), "unknown datatype"),
    ],
)
def test_a_broken_cloud_is_refused_with_its_cause(spoil, reason):
    message = cloud(POINTS)
    spoil(message)
    with pytest.raises(InputError, match=reason):
        to_scan(message)


@pytest.mark.parametrize("row_padding", [0, 5])
@pytest.mark.parametrize(
    ("encoding", "pixels"),
    [
        ("rgb8", PIXELS),
        ("bgr8", PIXELS[..., ::-1]),
        ("bgra8", np.dstack([PIXELS[..., ::-1], PIXELS[..., 0]])),
    ],
)
def test_an_image_of_another_size_is_read_by_its_encoding_and_step(encoding, pixels, row_padding):
    assert (to_image(image(pixels, encoding, row_padding=row_padding)).rgb() == PIXELS).all()


def test_an_unreadable_image_is_refused_with_its_cause():
    with pytest.raises(InputError, match="'32FC1' is not a camera's"):
        to_image(image(PIXELS, "32FC1"))
    short = image(PIXELS)
    short.data = short.data[:100]
    with pytest.raises(InputError, match="100 bytes"):
        to_image(short)
    short.height = 0
    with pytest.raises(InputError, match="empty"):
        to_image(short)
