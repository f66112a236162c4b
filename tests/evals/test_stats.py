import numpy as np
import pytest

from xiao_hei_vln.evals.core.stats import bounded_mean, open_mean


def test_independent_passes_give_wilsons_interval():
    assert bounded_mean(enumerate([1.0] * 10)) == pytest.approx((1, 0.7225, 1, 10), abs=1e-4)


def test_repeats_of_a_case_do_not_narrow_the_interval():
    once = list(enumerate([6, 0, 6, 3, 6, 0, 6, 6]))
    assert bounded_mean(once * 20, 6)[:3] == pytest.approx(bounded_mean(once, 6)[:3], abs=0.35)
    assert open_mean(once * 20)[:3] == pytest.approx(open_mean(once)[:3])


def test_the_interval_covers_the_truth_about_95_times_in_100():
    rng, covered = np.random.default_rng(0), 0
    for _ in range(400):
        passes = rng.random((20, 5)) < rng.beta(1.4, 0.6, (20, 1))
        _, low, high, _ = bounded_mean((i, float(p)) for i, row in enumerate(passes) for p in row)
        covered += low <= 0.7 <= high
    assert 0.91 <= covered / 400 <= 0.99


def test_too_few_values_give_no_interval():
    assert bounded_mean([]) == (None, None, None, 0)
    assert open_mean([("a", 1.0), ("a", 3.0)]) == (2.0, None, None, 2)
