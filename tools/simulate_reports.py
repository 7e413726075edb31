"""How often the report's verdicts are false, and how often they find a real change: python -m tools.simulate_reports

Each simulated file has 2,000 reviews over twelve months, 20 groups and 30 subjects. A review's chance of judging a
subject grows with its length. Whatever a scenario changes, it changes from the seventh month.
"""

from typing import NamedTuple

import numpy as np

from bcmr.report.breakdowns import by_group, by_period
from bcmr.report.gather import Column, Opinions
from bcmr.report.verdicts import WORSE, strata_of

SCENARIOS = "nothing", "longer", "more", "mix", "more talk", "doubled"
REVIEWS, GROUPS, SUBJECTS, MONTHS = 2000, 20, 30, 12


class Outcome(NamedTuple):
    is_false: bool  # any verdict that nothing in the scenario justifies
    is_found: bool  # the first subject is getting worse


def verdicts_in(scenario: str, seed: int, rate: float = 0.08) -> Outcome:
    """`rate` is the share of reviews that complain of the first subject. The others' fall from 10% to 0.5%."""
    generator = np.random.default_rng(seed)
    is_later = generator.random(REVIEWS) < (0.8 if scenario == "more" else 0.5)
    months = generator.integers(0, MONTHS // 2, REVIEWS) + is_later * (MONTHS // 2)
    words = np.ceil(generator.lognormal(3.4, 0.8, REVIEWS) * np.where(is_later & (scenario == "longer"), 2, 1))
    groups = generator.integers(0, GROUPS, REVIEWS)
    badness = np.ones(REVIEWS)
    if scenario == "mix":  # half of the groups are three times as bad, and go from a fifth of the reviews to four
        is_bad = generator.random(REVIEWS) < np.where(is_later, 0.8, 0.2)
        groups, badness = groups // 2 * 2 + is_bad, np.where(is_bad, 1.5, 0.5)

    def judging(share: float, factor: np.ndarray) -> np.ndarray:
        return np.flatnonzero(generator.random(REVIEWS) < factor * -np.expm1(-share * words / 38))

    is_negative = generator.random(REVIEWS) < 0.3 * badness
    opinions = [Opinions(np.flatnonzero(is_negative), np.flatnonzero(~is_negative))]
    for subject, share in enumerate([rate, *np.geomspace(0.1, 0.005, SUBJECTS - 1)]):
        doubled = 1 + (is_later & (subject == 0))
        talk = doubled if scenario == "more talk" else 1
        complaints = judging(share, badness * (doubled if scenario == "doubled" else talk))
        opinions.append(Opinions(complaints, judging(share * generator.uniform(0.5, 3), talk / badness)))

    periods = by_period(opinions, months, list(map(str, range(MONTHS))), "month", strata_of(words, groups))
    ranked = by_group(opinions, "group", Column(groups, list(map(str, range(GROUPS)))), words, periods)
    tables = [periods.halves.verdicts[None], periods.latest.verdicts[None], periods.verdicts, ranked.trends]
    verdicts = np.concatenate(tables if scenario == "mix" else [*tables, ranked.verdicts])
    unchanged = np.delete(verdicts, 1, axis=1) if scenario == "doubled" else verdicts
    return Outcome(bool(unchanged.any()), periods.halves.verdicts[1] == WORSE)


def main(files: int = 400) -> None:
    for scenario, rate in [*((name, 0.08) for name in SCENARIOS), ("doubled", 0.05), ("doubled", 0.03)]:
        is_false, is_found = np.mean([verdicts_in(scenario, seed, rate) for seed in range(files)], axis=0)
        print(f"{scenario:10} from {rate:.0%}: a false verdict in {is_false:.1%}, 'getting worse' in {is_found:.1%}")


if __name__ == "__main__":
    main()
