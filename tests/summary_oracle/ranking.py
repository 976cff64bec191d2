"""How well scores tell defaults from good loans, by comparing every pair."""

from typing import NamedTuple

import numpy as np

from tests.summary_oracle.loans import grouped
from tests.summary_oracle.notes import ratio

ROC_POINTS = 50


class Case(NamedTuple):
    """A default counts in full, and any other loan by its weight."""

    issued: int
    score: float
    flagged: bool
    defaulted: bool
    weight: float


def _classes(cases):
    """The defaults' scores, the good loans' scores, and the good loans' weights."""
    good = [case for case in cases if not case.defaulted and case.weight > 0]
    bad_scores = np.array([case.score for case in cases if case.defaulted])
    good_scores = np.array([case.score for case in good])
    return bad_scores, good_scores, np.array([case.weight for case in good])


def auc(cases):
    bad, good, weights = _classes(cases)
    wins = sum(weights[good < score].sum() + weights[good == score].sum() / 2 for score in bad)
    return ratio(wins, len(bad) * weights.sum())


def auc_within_month(cases):
    months = grouped(cases, lambda case: case.issued).values()
    judged = [(auc(own), sum(case.weight for case in own)) for own in months]
    aucs, sizes = zip(*(each for each in judged if each[0] is not None), strict=True)
    return np.average(aucs, weights=sizes)


def _flagged_from(cut, bad, good, weights):
    return [weights[good >= cut].sum() / weights.sum(), (bad >= cut).sum() / len(bad)]


def ks(cases):
    bad, good, weights = _classes(cases)
    if not (len(bad) and len(good)):
        return None
    points = (_flagged_from(cut, bad, good, weights) for cut in {*bad, *good})
    return max(abs(true - false) for false, true in points)


def roc(cases):
    """The cut-offs are the scores of evenly spaced good loans."""
    bad, good, weights = _classes(cases)
    in_order = sorted(good)
    cuts = {in_order[int(place)] for place in np.linspace(0, len(good) - 1, ROC_POINTS)}
    points = [_flagged_from(cut, bad, good, weights) for cut in sorted(cuts, reverse=True)]
    return [[0.0, 0.0], *points, [1.0, 1.0]]


def confusion(cases):
    caught = sum(case.defaulted and case.flagged for case in cases)
    missed = sum(case.defaulted and not case.flagged for case in cases)
    wronged = sum(case.weight for case in cases if not case.defaulted and case.flagged)
    passed = sum(case.weight for case in cases if not case.defaulted and not case.flagged)
    return {
        "false_negative_rate": ratio(missed, caught + missed),
        "false_positive_rate": ratio(wronged, wronged + passed),
        "sensitivity": ratio(caught, caught + missed),
        "specificity": ratio(passed, wronged + passed),
        "true_positives": caught,
        "false_positives": round(wronged),
        "true_negatives": round(passed),
        "false_negatives": missed,
    }
