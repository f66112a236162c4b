import numpy as np
import pytest

from xiao_hei_vln.colors import COLOR_NAMES, as_people_see, color_indices, color_name

SAMPLES = {
    "black": (10, 10, 12),
    "gray": (128, 128, 128),
    "white": (245, 245, 235),
    "red": (220, 30, 30),
    "maroon": (110, 10, 20),
    "pink": (250, 170, 190),
    "brown": (140, 85, 45),
    "orange": (250, 140, 20),
    "yellow": (240, 220, 40),
    "olive": (110, 120, 40),
    "green": (40, 150, 60),
    "aqua": (40, 200, 200),
    "navy": (10, 15, 110),
    "blue": (60, 110, 210),
    "purple": (130, 40, 160),
}


def test_every_name_is_given_to_its_own_colour():
    assert {name: color_name(rgb) for name, rgb in SAMPLES.items()} == {n: n for n in COLOR_NAMES}


@pytest.mark.parametrize("name", ["black", "gray", "brown", "green", "aqua", "blue", "purple"])
@pytest.mark.parametrize("light", [0.6, 1.2])
def test_shading_leaves_a_hue_alone(name, light):
    assert color_name(np.multiply(SAMPLES[name], light)) == name


def test_a_whole_image_is_named_at_once():
    image = np.array([[SAMPLES["red"], SAMPLES["blue"]]], np.uint8)
    assert color_indices(image).tolist() == [[COLOR_NAMES.index(n) for n in ("red", "blue")]]


def test_red_mixed_with_white_is_red_and_pink_stays_pink():
    def main_colour(*pixels):
        shares = np.bincount(color_indices(pixels), minlength=len(COLOR_NAMES)) / len(pixels)
        return COLOR_NAMES[as_people_see(shares).argmax()]

    assert color_name((152, 99, 100)) == "red"
    assert main_colour(SAMPLES["red"], SAMPLES["pink"], SAMPLES["pink"]) == "red"
    assert main_colour(SAMPLES["pink"], np.multiply(SAMPLES["pink"], 0.75)) == "pink"
