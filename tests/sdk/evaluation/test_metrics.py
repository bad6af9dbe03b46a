"""Closed-form values. benchmarks/metric_agreement.py compares the metrics with pysaliency."""

import numpy as np
import pytest

from recsal.evaluation import metrics

MAP = np.array([[1.0, 2.0], [3.0, 4.0]])
DENSITY = np.array([[0.0, 0.0], [1.0, 1.0]])
FIXATIONS = [(0, 1), (1, 1), (1, 1)]  # (x, y): on the 3, and twice on the 4


def test_distribution_metrics_match_closed_form():
    assert metrics.kl(MAP, DENSITY) == pytest.approx((np.log(5 / 3) + np.log(5 / 4)) / 2)
    assert metrics.cc(MAP, DENSITY) == pytest.approx(2 / 5**0.5)
    assert metrics.sim(MAP, DENSITY) == pytest.approx(0.7)


def test_fixation_metrics_match_closed_form():
    assert metrics.nss(MAP, FIXATIONS) == pytest.approx((11 / 3 - 2.5) / 1.25**0.5)
    assert metrics.information_gain(MAP, FIXATIONS, np.ones((2, 2))) == pytest.approx(
        np.log2([1.2, 1.6, 1.6]).mean()
    )
    assert metrics.auc_judd(MAP, FIXATIONS) == 1
    assert metrics.auc_judd(MAP, [(1, 0), (1, 1)]) == pytest.approx(0.875)
    assert metrics.auc_borji(MAP, FIXATIONS, splits=5000) == pytest.approx(
        (2.5 + 3.5 * 2) / 12, abs=0.01
    )
    assert metrics.shuffled_auc(MAP, FIXATIONS, [(0, 1)]) == pytest.approx(2.5 / 3)


def test_metrics_score_constant_map_at_chance():
    constant = np.zeros((2, 2))
    assert [metrics.cc(constant, DENSITY), metrics.nss(constant, FIXATIONS)] == [0, 0]
    assert [metrics.auc_judd(constant, FIXATIONS), metrics.auc_borji(constant, FIXATIONS)] == [
        0.5,
        0.5,
    ]


def test_metrics_reject_fixation_outside_map():
    with pytest.raises(ValueError, match="outside"):
        metrics.nss(MAP, [(-1, 0)])


@pytest.mark.parametrize("other", [np.ones((4, 4, 1)), np.ones((1, 4)), np.full((4, 4), np.nan)])
def test_metrics_reject_invalid_map(other):
    with pytest.raises(ValueError, match="map"):
        metrics.cc(np.eye(4), other)


@pytest.mark.parametrize("name", ["saliency", "fixations", "others", "splits", "seed"])
@pytest.mark.parametrize("value", ["text", {1: 2}, -1])
def test_metrics_name_invalid_argument(name, value):
    arguments = {"saliency": MAP, "fixations": FIXATIONS, "others": FIXATIONS}
    with pytest.raises(ValueError, match=f"^{name} must"):
        metrics.shuffled_auc(**arguments | {name: value})
