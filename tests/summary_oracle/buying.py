"""What the strategy and each yardstick buy. A batch is the valued loans of one issue month."""

from fractions import Fraction

from xxhash import xxh3_64_intdigest

from tests.summary_oracle.loans import grouped
from tests.summary_oracle.notes import NOTE_DOLLARS, Note, invested

SHARE_BOUGHT = Fraction(1, 5)
NOTE_CENTS = 100 * NOTE_DOLLARS


def hashed(loan):
    """SplitMix64's first output, seeded by the XXH3 of the id."""
    bits = (xxh3_64_intdigest(loan.id.encode()) + 0x9E3779B97F4A7C15) % 2**64
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB % 2**64
    return bits ^ bits >> 31


def _dearest_first(batch):
    return sorted(batch, key=lambda each: (-each.loan.annual_rate, hashed(each.loan)))


def safe_high_yield(batches, forecasts):
    """A function from a month and the cents in hand to the notes bought."""
    wanted = {}
    allowed = Fraction(0)
    for month, batch in batches.items():
        allowed += SHARE_BOUGHT * len(batch)
        quota = int(allowed)
        allowed -= quota
        safe = [each for each in batch if not forecasts[each.loan.id]["predicted_default"]]
        wanted[month] = [Note(each) for each in _dearest_first(safe)[:quota]]
    return lambda month, cents: wanted[month][: cents // NOTE_CENTS]


def at_random(batches):
    """The same for the mean of random buyers: each loan's chance of being bought, times a note."""

    def buy(month, cents):
        batch = batches[month]
        chance = min(cents // NOTE_CENTS / len(batch), 1)
        return [Note(each, chance * NOTE_DOLLARS) for each in batch if chance]

    return buy


def highest_rates(batches, picks):
    notes = []
    for month, own in grouped(picks, lambda note: note.loan.issued).items():
        notes += map(Note, _dearest_first(batches[month])[: len(own)])
    return notes


def same_mix(everything, picks):
    def kind(note):
        return note.loan.issued, note.loan.grade, note.loan.term

    on_offer = grouped(everything, kind)
    notes = []
    for key, own in grouped(picks, kind).items():
        dollars = invested(own) / len(on_offer[key])
        notes += [Note(note.valued, dollars) for note in on_offer[key]]
    return notes
