"""From each file's loans to all of them: a loan counts once, in canonical order."""

from collections import Counter
from dataclasses import replace

import polars as pl

from backtest.errors import DataError
from backtest.tables.cells import codes
from backtest.tape import repeats, twins
from backtest.tape.layout import Layout
from backtest.tape.part import Part
from backtest.tape.sealing import take
from backtest.tape.terms import REPAYMENT


def merge(parts: list[Part]) -> Part:
    """Where files overlap, the newest row of a loan wins. Empties `parts`, to free memory."""
    if not sum(map(len, parts)):
        raise DataError("No loan in these files was funded.")
    loans = _stacked(parts)
    parts.clear()
    loans = replace(loans, listings=_in_one_spelling(loans.listings))
    loans = replace(loans, listings=loans.listings.with_columns(twins.ids(loans)))
    rows = repeats.canonical_rows(loans)
    notes = loans.notes
    if repeated := len(loans) - len(rows):
        notes += (f"Rows that repeat a loan, which counts once: {repeated:,}.",)
    listings = take(loans.listings, pl.Series(rows))
    return replace(loans, listings=listings, facts=loans.facts[rows], notes=notes)


def _stacked(parts: list[Part]) -> Part:
    set_aside = sum((Counter(part.set_aside) for part in parts), Counter[str]())
    listings = pl.concat([part.listings for part in parts], how="diagonal_relaxed")
    if REPAYMENT in listings.columns:  # a file has that column only if it needs it
        listings = listings.with_columns(pl.col(REPAYMENT).fill_null("level"))
    return Part(
        listings=listings,
        facts=pl.concat([part.facts for part in parts], how="vertical_relaxed"),
        layout=_merged_layout(parts),
        economics=parts[0].economics,
        headings={fact: name for part in parts for fact, name in part.headings.items()},
        set_aside=dict(sorted(set_aside.items())),
        notes=tuple(sorted({note for part in parts for note in part.notes})),
    )


def _merged_layout(parts: list[Part]) -> Layout:
    layouts = [part.layout for part in parts]
    if len({each.has_outcomes for each in layouts}) > 1:
        raise DataError(
            "The files mix issued loans with loans on offer. Leave the listings file out."
        )
    currencies = sorted({part.currency for part in parts if part.currency})
    if len(currencies) > 1:
        raise DataError(f"The files mix {' and '.join(currencies)}. Give one currency at a time.")
    return replace(
        layouts[0],
        unused=tuple(sorted({name for each in layouts for name in each.unused})),
        lacks=tuple(sorted({name for each in layouts for name in each.lacks})),
        synthetic=any(each.synthetic for each in layouts),
        currency=currencies[0] if currencies else layouts[0].currency,
    )


def _in_one_spelling(listings: pl.DataFrame) -> pl.DataFrame:
    """Values that differ only in letter case are spelled as the earliest loan spells them."""
    for name, kind in listings.schema.items():
        if kind != pl.Categorical:
            continue
        words, index = codes(listings[name])
        if words.str.to_lowercase().n_unique() == len(words):
            continue
        first_uses = (
            listings.select("issued", word=pl.col(name).cast(pl.String))
            .drop_nulls()
            .group_by("word")
            .agg(pl.col("issued").min())
            .sort("issued", "word")
        )
        earliest = {word.lower(): word for word in reversed(first_uses["word"].to_list())}
        spelled = pl.Series(name, [earliest[word.lower()] for word in words], pl.Categorical)
        listings = listings.with_columns(spelled.gather(index))
    return listings
