"""A note is some dollars in a loan, and a portfolio is a list of notes."""

from typing import NamedTuple

from tests.summary_oracle.months import no_flows
from tests.summary_oracle.projecting import Valued

NOTE_DOLLARS = 25


class Note(NamedTuple):
    valued: Valued
    dollars: float = NOTE_DOLLARS

    @property
    def loan(self):
        return self.valued.loan


def invested(notes):
    return sum(note.dollars for note in notes)


def total(notes, per_dollar):
    """The notes' dollars of some amount that a valued loan has for each dollar lent."""
    return sum(note.dollars * per_dollar(note.valued) for note in notes)


def net_flows(notes):
    return no_flows() + total(notes, lambda each: each.net)


def ratio(top, bottom):
    return top / bottom if bottom else None
