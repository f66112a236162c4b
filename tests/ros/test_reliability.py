import pytest

from xiao_hei_vln.ros.reliability import LARGE, RateWatch


def starved_at(image_hz, up_from=0):
    watch, found = RateWatch(), {}
    for now in range(20):
        up = max(now - up_from, 0)
        received = dict.fromkeys(LARGE, 4 * up) | {
            "odometry": 100 * up,
            "image": int(image_hz * up),
        }
        found[now] = watch.starved(received, now)
    return {now: names for now, names in found.items() if names}


@pytest.mark.parametrize("image_hz", [0, 0.4, 1.5])
def test_a_trickle_counts_as_none_once_the_system_has_been_up_for_a_while(image_hz):
    assert starved_at(image_hz, up_from=10) == {now: ["image"] for now in range(14, 20)}


def test_the_slowest_real_rate_is_enough():
    assert starved_at(3.0) == {}
