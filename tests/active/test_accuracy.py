import numpy as np
import pytest
from scipy.stats import beta

from fewnode.active.accuracy import PRIOR_RIGHT, PRIOR_WRONG, likely_gain, measured_accuracy


def test_at_the_interval_s_ends_the_prior_is_ten_times_the_posterior():
    low, mean, high = measured_accuracy([1] * 24 + [0] * 6)[-1]
    ratios = beta.pdf([low, high], PRIOR_RIGHT, PRIOR_WRONG) / beta.pdf(
        [low, high], PRIOR_RIGHT + 24, PRIOR_WRONG + 6
    )
    assert mean == 0.8
    assert ratios == pytest.approx(10, rel=0.05)


@pytest.mark.parametrize("truth", [0.3, 0.7, 0.95])
def test_the_interval_holds_the_truth_at_every_look_at_once(truth):
    rng = np.random.default_rng(0)
    sittings = (measured_accuracy(rng.random(60) < truth) for _ in range(300))
    assert np.mean([(each[:, 0] <= truth).all() and (truth <= each[:, 2]).all() for each in sittings]) >= 0.88


def test_further_answers_add_less_and_less():
    assert likely_gain(0.8, 20, 20) > likely_gain(0.8, 200, 20) > likely_gain(1, 200, 20) == 0
