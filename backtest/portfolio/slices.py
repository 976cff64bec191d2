"""Divides loans into slices by a column's values: as they are, in bands, or the commonest."""

import itertools
import math
from dataclasses import dataclass, replace
from decimal import Decimal

import numpy as np
import polars as pl

from backtest.months import Array
from backtest.portfolio.groups import crossed
from backtest.tape import ratings

FEW_VALUES = 20  # more distinct numbers than this are banded
BANDS = 8
BAND_SLACK = 0.35  # a band may miss its share of the loans by this much, to end on a round number
MOST_VALUES = 100  # of a text column; the rarer ones share a slice
ROUND_STEPS = (Decimal(1), Decimal("0.5"), Decimal("0.2"))  # times a power of ten, roundest first
COMMAS_FROM = 10_000  # so that a year has none


@dataclass(frozen=True)
class Slices:
    """`labels` has a row for each slice, in order. `of_loan` is each loan's row in it."""

    labels: pl.DataFrame
    of_loan: Array
    edges: tuple[Decimal, ...] = ()  # if numbers are in bands, where each but the first begins
    has_others: bool = False  # whether the last label but a null one stands for the rare values

    def __len__(self) -> int:
        return len(self.labels)

    def crossed_with(self, other: "Slices") -> "Slices":
        """A slice for each pair that any loan has."""
        example, of_loan = crossed(self.of_loan, other.of_loan)
        ours = self.labels[self.of_loan[example]]
        return Slices(ours.hstack(other.labels[other.of_loan[example]]), of_loan)


def sliced(values: pl.Series, order: tuple[str, ...] = (), most: int = MOST_VALUES) -> Slices:
    """Loans without a value come last, under a null label. `order` is a category's own."""
    if values.null_count() == len(values):
        values = values.cast(pl.Float64, strict=False)
    if values.dtype.is_temporal() and values.drop_nulls().n_unique() > FEW_VALUES:
        values = values.dt.year()
    if values.dtype.is_numeric():
        return _of_numbers(values)
    return _of_categories(values, order, most)


def in_bands(values: pl.Series, edges: tuple[Decimal, ...]) -> Slices:
    """Numbers in the bands that these edges part."""
    numbers = values.to_numpy()
    place = _places(numbers, [_as_held(edge, numbers) for edge in edges])
    return replace(_labelled(pl.Series(values.name, _band_names(edges)), place), edges=edges)


def _labelled(labels: pl.Series, place: Array) -> Slices:
    """A loan with no value has a place one past the last label's."""
    if (place == len(labels)).any():
        labels = labels.extend_constant(None, 1)
    return Slices(labels.to_frame(), place)


def _of_numbers(values: pl.Series) -> Slices:
    numbers = values.to_numpy()
    distinct, counts = np.unique(numbers[np.isfinite(numbers)], return_counts=True)
    if len(distinct) > FEW_VALUES:
        return in_bands(values, tuple(_edges(distinct, counts)))
    labels = pl.Series(values.name, [float(str(number)) for number in distinct], pl.Float64)
    whole = labels.cast(pl.Int64, strict=False)
    if whole.eq_missing(labels).all():
        labels = whole
    place = _places(numbers, distinct[1:]) if len(distinct) else np.zeros(len(numbers), np.int16)
    return _labelled(labels, place)


def _places(numbers: Array, lows: Array | list[Array]) -> Array:
    """`lows` has where each slice but the first begins."""
    place = np.zeros(len(numbers), np.int16)
    for low in lows:
        place += numbers >= low
    place[~np.isfinite(numbers)] = len(lows) + 1
    return place


def _as_held(edge: Decimal, numbers: Array) -> Array:
    """A column of 32 bits holds 0.1 as a slightly different number, and must meet the same one."""
    return np.array(float(edge), np.result_type(numbers, np.float32))


def _edges(distinct: Array, counts: Array) -> list[Decimal]:
    """Round numbers that part the loans about evenly. No band is empty."""
    below = np.cumsum(counts) - counts
    edges: list[Decimal] = []
    start = 0
    for bands_left in range(BANDS, 1, -1):
        if start == len(distinct) - 1:
            break
        share = counts[start:].sum() / bands_left
        window = below[start] + share * np.array([1 - BAND_SLACK, 1 + BAND_SLACK])
        first, stop = np.searchsorted(below, window)
        first = min(first, len(distinct) - 1)
        last = max(stop - 1, first)
        middle = distinct[np.searchsorted(below[:-1], window.mean())]
        edge = _roundest(*(Decimal(str(x)) for x in (distinct[first - 1], distinct[last], middle)))
        edges.append(edge)
        start = int(np.searchsorted(distinct, _as_held(edge, distinct)))
    return edges


def _roundest(above: Decimal, at_most: Decimal, near: Decimal) -> Decimal:
    """The roundest number in a range; of several, the nearest to `near`."""
    for power in itertools.count(max(abs(above), abs(at_most)).adjusted() + 1, -1):
        for step in ROUND_STEPS:
            unit = step.scaleb(power)
            least = math.floor(above / unit) + 1
            most = math.floor(at_most / unit)
            if least <= most:
                return (min(max(round(near / unit), least), most) * unit).normalize()
    raise AssertionError("the range is empty")


def _band_names(edges: tuple[Decimal, ...]) -> list[str]:
    spelling = ",f" if max(map(abs, edges)) >= COMMAS_FROM else "f"
    ends = [format(edge, spelling) for edge in edges]
    between = [f"{low} to <{high}" for low, high in itertools.pairwise(ends)]
    return [f"under {ends[0]}", *between, f"{ends[-1]} and over"]


def _of_categories(values: pl.Series, order: tuple[str, ...], most: int) -> Slices:
    counted = values.alias("value").drop_nulls().value_counts()
    is_text = values.dtype in (pl.String, pl.Enum, pl.Categorical)
    label = pl.col("value").cast(pl.String) if is_text else pl.col("value")
    counted = counted.with_columns(label=label)
    rare = len(counted) - most + 1 if len(counted) > most else 0
    kept = counted.top_k(len(counted) - rare, by=["count", "label"], reverse=[False, True])
    kept = kept.sort("label")
    if is_text and not order and ratings.is_scale(kept["label"]):
        order = tuple(ratings.safest_first(kept["label"]))
    if order:
        rank = pl.col("label").replace_strict(order, range(len(order)), default=len(order))
        kept = kept.sort(rank, maintain_order=True)
    labels = kept["label"]
    if rare:
        labels = labels.extend_constant(f"({rare:,} others)", 1)
    place = values.replace_strict(
        kept["value"], range(len(kept)), default=len(kept), return_dtype=pl.Int16
    )
    of_loan = np.where(values.is_null().to_numpy(), len(labels), place.to_numpy())
    return replace(_labelled(labels.alias(values.name), of_loan), has_others=rare > 0)
