"""The report's statistics, on simulated opinions."""

import numpy as np
import pytest

from bcmr.report.breakdowns import by_period
from bcmr.report.costs import costs_of
from bcmr.report.gather import Opinions
from bcmr.report.verdicts import CANNOT_TELL, WORSE, Bar, compare
from tools.simulate_reports import verdicts_in


@pytest.mark.parametrize("scenario", ["nothing", "longer", "more", "mix"])
def test_what_is_no_change_seldom_gets_a_verdict(scenario):
    assert sum(verdicts_in(scenario, seed).is_false for seed in range(20)) <= 1


def test_a_subject_that_is_only_talked_of_more_is_not_getting_worse():
    assert sum(verdicts_in("more talk", seed).is_found for seed in range(60)) <= 3


def test_a_doubled_complaint_rate_is_found():
    assert sum(verdicts_in("doubled", seed).is_found for seed in range(20)) >= 18


def test_no_verdict_is_given_that_the_plain_figures_contradict():
    """An old branch declines, while a new one that is much praised opens."""
    periods, branches = np.repeat([0, 1, 1], 1000), np.repeat([0, 0, 1], 1000)
    opinions = [Opinions(np.r_[0:100, 1000:1200, 2000:2100], np.r_[500:700, 1500:1700, 2100:3000])]
    assert compare(opinions, periods, 2, branches, Bar(0.03))[1, 0] == WORSE
    assert by_period(opinions, periods, ["a", "b"], "year", branches).halves.verdicts[0] == CANNOT_TELL


def test_costs_tell_a_subject_from_its_company():
    """Those who complain of the first often complain of the second too, which costs nothing."""
    generator = np.random.default_rng(0)
    covered = []
    for _ in range(40):
        first = generator.random(2000) < 0.2
        second = generator.random(2000) < np.where(first, 0.7, 0.05)
        ratings = 4.5 - 1.5 * first + generator.normal(0, 0.4 + 0.6 * first)
        ratings[::10] = np.nan
        none = np.zeros(0, int)
        opinions = [Opinions(np.flatnonzero(which), none) for which in (first, second, np.arange(2000) < 5)]
        costs = costs_of(opinions, generator.integers(5, 200, 2000), ratings)
        covered += list(np.abs(costs.each[:2] - [1.5, 0]) < costs.margin[:2])
        assert costs.margin[:2].max() < 0.2 and np.isnan(costs.each[2])
        assert costs.overall[0] == pytest.approx(0.3, abs=0.06)
    assert np.mean(covered) >= 0.9
