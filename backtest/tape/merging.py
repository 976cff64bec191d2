"""From each file's loans to all of them: a loan counts once, in canonical order."""

from collections import Counter
from dataclasses import replace

import polars as pl

from backtest.errors import DataError
from backtest.tables.cells import codes
from backtest.tables.narrowing import narrowed
from backtest.tape import repeats, twins
from backtest.tape.layout import Layout
from backtest.tape.ordering import canonical_order, take, take_columns, with_each_column
from backtest.tape.part import Part
from backtest.tape.sealing import HEAD_START, head_start
from backtest.tape.terms import REPAYMENT


def packed(part: Part) -> Part:
    """One file's loans as they are cached and merged: narrow, and in order. Empties `part`."""
    rows = canonical_order(part.listings)
    listings = with_each_column(take(part.listings, rows), narrowed)
    facts = take_columns(part.facts, rows).hstack(head_start(listings, part.layout))
    return replace(part, listings=listings, facts=facts)


def merge(parts: list[Part]) -> Part:
    """Where files overlap, the newest row of a loan wins. Empties `parts`, to free memory."""
    if not sum(map(len, parts)):
        raise DataError("No loan in these files was funded.")
    loans = _stacked(parts)
    parts.clear()
    if respelled := _in_one_spelling(loans.listings):
        facts = loans.facts.drop(HEAD_START, strict=False)
        loans = replace(loans, listings=loans.listings.with_columns(respelled), facts=facts)
    loans = replace(loans, listings=loans.listings.with_columns(twins.ids(loans)))
    rows = repeats.canonical_rows(loans)
    notes = loans.notes
    if repeated := len(loans) - len(rows):
        notes += (f"Rows that repeat a loan, which counts once: {repeated:,}.",)
    listings = take(loans.listings, rows)
    return replace(loans, listings=listings, facts=take_columns(loans.facts, rows), notes=notes)


def _stacked(parts: list[Part]) -> Part:
    set_aside = sum((Counter(part.set_aside) for part in parts), Counter[str]())
    listings = _one_below_another([part.listings for part in parts])
    if REPAYMENT in listings.columns:  # a file has that column only if it needs it
        listings = listings.with_columns(listings[REPAYMENT].fill_null("level"))
    return Part(
        listings=listings,
        facts=_one_below_another([part.facts for part in parts]),
        layout=_merged_layout(parts),
        economics=parts[0].economics,
        headings={fact: name for part in parts for fact, name in part.headings.items()},
        set_aside=dict(sorted(set_aside.items())),
        notes=tuple(sorted({note for part in parts for note in part.notes})),
    )


def _one_below_another(frames: list[pl.DataFrame]) -> pl.DataFrame:
    """A column that a frame lacks is empty in its rows. Nothing is copied unless types differ."""
    own = [{column.name: column for column in frame} for frame in frames]
    stacked = []
    for name in dict.fromkeys(name for columns in own for name in columns):
        kind = _common_type([columns[name] for columns in own if name in columns])
        pieces = (
            _as_type(columns[name], kind)
            if name in columns
            else pl.Series(name, [], kind).clear(len(frame))
            for columns, frame in zip(own, frames, strict=True)
        )
        stacked.append(pl.concat(pieces, rechunk=False))
    return pl.DataFrame(stacked)


def _common_type(pieces: list[pl.Series]) -> pl.DataType:
    kinds = [piece.dtype for piece in pieces]
    if all(kind == kinds[0] for kind in kinds):
        return kinds[0]
    if isinstance(kinds[0], pl.Enum):
        return pl.Enum(pl.concat(codes(piece)[0] for piece in pieces).unique().sort())
    empty = (pl.DataFrame(schema={"column": kind}) for kind in set(kinds))
    return pl.concat(empty, how="vertical_relaxed").dtypes[0]


def _as_type(column: pl.Series, kind: pl.DataType) -> pl.Series:
    if column.dtype == kind:
        return column
    if not isinstance(kind, pl.Enum):
        return column.cast(kind)
    levels, index = codes(column)
    return levels.cast(kind).alias(column.name).gather(index)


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


def _in_one_spelling(listings: pl.DataFrame) -> list[pl.Series]:
    """The columns with values that differ only in letter case, as the earliest loan spells them."""
    respelled = []
    for name, kind in listings.schema.items():
        if kind not in (pl.Categorical, pl.Enum):
            continue
        words, index = codes(listings[name])
        if words.str.to_lowercase().n_unique() == len(words):
            continue
        first_uses = (
            listings[["issued", name]]
            .select("issued", word=pl.col(name).cast(pl.String))
            .drop_nulls()
            .group_by("word")
            .agg(pl.col("issued").min())
            .sort("issued", "word")
        )
        earliest = {word.lower(): word for word in reversed(first_uses["word"].to_list())}
        spelled = pl.Series(name, [earliest[word.lower()] for word in words], pl.Categorical)
        respelled.append(spelled.gather(index))
    return respelled
