"""The order of a lender's grades, which is not that of the alphabet: AA is safer than A."""

import re
from collections.abc import Iterable

# A letter up to three times (BBB) or before a's (Baa), then a sub-grade (B3) and a notch (B+).
RATING = re.compile(r"(?P<letters>[bc]aa?|([a-z])\2{0,2})([ -]?(?P<sub>\d+))?(?P<notch>[*+-]*)")
AFTER_THE_SCALE = ("hr", "nc", "nr")  # high risk, no credit history, not rated
LOWEST_BAND = re.compile(r"^(under|below|<=?)\s*")
Place = tuple[int, list[str | int]]


def is_scale(words: Iterable[str]) -> bool:
    """Whether every one of these is a rating."""
    return all(RATING.fullmatch(word) or word in AFTER_THE_SCALE for word in map(_folded, words))


def safest_first(grades: Iterable[str]) -> list[str]:
    """Ratings in their order, and then any other words, with their numbers read as numbers.

    >>> safest_first(["HR", "A-", "BBB", "A", "AA", "A+", "B10", "B2"])
    ['AA', 'A+', 'A', 'A-', 'BBB', 'B2', 'B10', 'HR']
    """
    return sorted(grades, key=_place)


def _folded(grade: str) -> str:
    return grade.lower().replace("\N{MINUS SIGN}", "-").replace("\N{EN DASH}", "-")


def _place(grade: str) -> Place:
    word = _folded(grade)
    if rating := RATING.fullmatch(word):
        letters = rating["letters"]
        signs = rating["notch"]
        notches_down = signs.count("-") - signs.count("+") - signs.count("*")
        return 0, [letters[0], -len(letters), int(rating["sub"] or 0), notches_down]
    pieces = re.split(r"(\d+)", LOWEST_BAND.sub("", word))
    return 1, [int(piece) if piece.isdecimal() else piece for piece in pieces]
