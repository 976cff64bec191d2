"""Plotly figures as plain data, in one style. Plotly reads tags in labels, so text is escaped."""

import html
import itertools
import math
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from backtest.report.formats import Currency

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#555555", "#B8A800")
INK = "#2A313B"
THIN_OPACITY = 0.4
BAND_OPACITY = 0.15  # of a fan's widest band; each one inside it is darker
FAN_MARGIN = 1.1  # a factor of room at each end, so that the outer ticks are drawn
DASHES = ("solid", "dash", "dot", "dashdot")
MOST_MARKED_POINTS = 15  # on a longer line, points get no markers
MOST_LABELLED = 6  # dots that are named, or columns of a heatmap that have room for their text
SYMBOLS = ("circle", "square", "diamond", "triangle-up", "triangle-down", "star")
NAME_WIDTH = 24  # characters on a line beside an axis, and
LEGEND_WIDTH = 40  # in a legend: both fit a phone
MOST_NAME_LINES = 4  # a longer name keeps its first line and its last ones
HEIGHT = 310  # in pixels, unless a chart's labels need more
LINE_HEIGHT = 16
AXIS_HEIGHT = 70
UPRIGHT_LABELS_HEIGHT = 170
Figure = dict[str, Any]
Values = Sequence[Any]
Ends = tuple[float | None, float | None]  # of an interval, low then high


@dataclass(frozen=True)
class Axis:
    """An axis's title, and the kind of value that sets its number format."""

    title: str
    kind: str = "number"  # or percent, dollars, money, date, category
    prefix: str = ""

    @classmethod
    def of_money(cls, currency: Currency) -> "Axis":
        """Plotly's number formats know only the dollar, so another sign is a prefix."""
        if currency.sign == "$":
            return cls(currency.name, "dollars")
        return cls(currency.name, "money", currency.prefix)

    def layout(self) -> dict[str, Any]:
        """The axis as plotly describes one."""
        ticks, hover = {
            "percent": (".1~%", ".2%"),
            "dollars": ("$.3~s", "$,.0f"),
            "money": (".3~s", ",.0f"),
            "date": ("", "%b %Y"),
            "number": ("", ",.3~f"),
            "category": ("", ""),
        }[self.kind]
        return {
            "title": {"text": _safe(self.title), "standoff": 8},
            "type": self.kind if self.kind in ("date", "category") else "linear",
            "tickformat": ticks,
            "tickprefix": _safe(self.prefix),
            "hoverformat": hover,
            "automargin": True,
            "showgrid": self.kind not in ("date", "category"),
            "gridcolor": "#E8EBEF",
            "zerolinecolor": "#B6BDC7",
        }


def _safe(value: Any) -> Any:
    return html.escape(value, quote=False) if isinstance(value, str) else value


def _all_safe(values: Values) -> list[Any]:
    return [_safe(value) for value in values]


def _figure(traces: list[dict[str, Any]], x: Axis, y: Axis, **layout: Any) -> Figure:
    return {
        "data": traces,
        "layout": {
            "xaxis": x.layout(),
            "yaxis": y.layout(),
            "font": {"family": "system-ui, sans-serif", "size": 12, "color": INK},
            "margin": {"l": 10, "r": 12, "t": 10, "b": 10},
            "paper_bgcolor": "white",
            "plot_bgcolor": "white",
            "showlegend": len(traces) > 1,
            "legend": {
                "orientation": "h",
                "y": 1.02,
                "yanchor": "bottom",
                "x": 0,
                "traceorder": "normal",
            },
            "hovermode": "x unified",
            **layout,
        },
    }


def lines(series: Mapping[str, tuple[Values, Values]], x: Axis, y: Axis) -> Figure:
    """A line for each named series of x and y values."""
    styles = itertools.cycle(itertools.product(DASHES, COLOURS))
    traces = [
        {
            "type": "scatter",
            "mode": "lines+markers" if len(xs) <= MOST_MARKED_POINTS else "lines",
            "name": _safe(name),
            "x": _all_safe(xs),
            "y": list(ys),
            "line": {"color": colour, "dash": dash, "width": 2},
        }
        for (name, (xs, ys)), (dash, colour) in zip(series.items(), styles, strict=False)
    ]
    return _figure(traces, x, y)


def bars(
    labels: Values,
    series: Mapping[str, Values],
    x: Axis,
    y: Axis,
    stacked: bool = False,
    *,
    intervals: Mapping[str, Sequence[Ends | None]] | None = None,
    thin: Mapping[str, Sequence[bool]] | None = None,
) -> Figure:
    """A bar for each series at each label: side by side, or stacked.

    `intervals` and `thin` name some of the series, and have an entry for each label. An interval
    is drawn as a whisker. A thin bar, one that rests on too little, is pale and hatched.
    """
    traces = []
    for (name, values), colour in zip(series.items(), itertools.cycle(COLOURS)):
        trace: dict[str, Any] = {
            "type": "bar",
            "name": _safe(name),
            "x": _all_safe(labels),
            "y": list(values),
            "marker": {"color": colour},
        }
        if intervals and name in intervals:
            trace["error_y"] = _whiskers(values, intervals[name], INK)
        if thin and name in thin:
            trace["marker"] |= _faded(thin[name])
        traces.append(trace)
    return _figure(traces, x, y, barmode="relative" if stacked else "group")


def _whiskers(values: Values, ends: Sequence[Ends | None], colour: str) -> dict[str, Any]:
    above = []
    below = []
    for value, interval in zip(values, ends, strict=True):
        low, high = interval or (None, None)
        above.append(None if value is None or high is None else high - value)
        below.append(None if value is None or low is None else value - low)
    # With caps, a missing interval would be drawn as one of no width.
    return {"array": above, "arrayminus": below, "color": colour, "thickness": 2, "width": 0}


def _faded(thin: Sequence[bool]) -> dict[str, Any]:
    return {
        "opacity": [THIN_OPACITY if each else 1 for each in thin],
        "pattern": {"shape": ["/" if each else "" for each in thin], "fillmode": "overlay"},
    }


def fan(
    xs: Values,
    middle: tuple[str, Values],
    bands: Mapping[str, tuple[Values, Values]],
    x: Axis,
    y: Axis,
) -> Figure:
    """A named line inside shaded bands, on a logarithmic x axis with a tick at each of `xs`.

    Each band is its lows and its highs. Give the widest first.
    """
    along = {"type": "scatter", "mode": "lines", "x": list(xs)}
    spelling = y.layout()["hoverformat"]
    traces: list[dict[str, Any]] = []
    for depth, (name, (lows, highs)) in enumerate(bands.items(), start=1):
        edge = along | {"name": _safe(name), "legendgroup": _safe(name), "line": {"width": 0}}
        shading = {
            "fill": "tonexty",
            "fillcolor": f"rgba(0, 114, 178, {min(BAND_OPACITY * depth, 1):.2f})",
            "customdata": list(lows),
            "hovertemplate": f"%{{customdata:{spelling}}} to %{{y:{spelling}}}",
        }
        traces.append(edge | {"y": list(lows), "showlegend": False, "hoverinfo": "skip"})
        traces.append(edge | {"y": list(highs)} | shading)
    name, values = middle
    line = {"color": COLOURS[0], "width": 2}
    traces.append(along | {"name": _safe(name), "y": list(values), "line": line})
    figure = _figure(traces, x, y)
    figure["layout"]["xaxis"] |= {"type": "log", "tickvals": list(xs), "tickformat": ",~f"}
    if xs:
        ends = math.log10(min(xs) / FAN_MARGIN), math.log10(max(xs) * FAN_MARGIN)
        figure["layout"]["xaxis"]["range"] = list(ends)
    return figure


def ranked_bars(values: Mapping[str, float], x: Axis) -> Figure:
    """Horizontal bars, with the first at the top."""
    labels = _all_safe(list(values))[::-1]
    lengths = list(values.values())[::-1]
    trace = {
        "type": "bar",
        "name": "",
        "orientation": "h",
        "x": lengths,
        "y": labels,
        "marker": {"color": COLOURS[0]},
    }
    figure = _figure([trace], x, Axis("", "category"), hovermode="closest")
    figure["layout"]["yaxis"]["dtick"] = 1
    figure["layout"]["height"] = _height_for(len(labels))
    return figure


@dataclass(frozen=True)
class Estimate:
    """A named value, and the ends of its interval where it has one."""

    name: str
    value: float
    low: float | None
    high: float | None


def _wrapped(name: str, width: int) -> list[str]:
    """A name's lines. Those of a sweep differ at their ends, so the middle is what is cut."""
    lines = textwrap.wrap(name, width) or [""]
    if len(lines) > MOST_NAME_LINES:
        lines = [f"{lines[0]}...", *lines[1 - MOST_NAME_LINES :]]
    return _all_safe(lines)


def _height_for(rows: int, lines_each: int = 1, besides: int = AXIS_HEIGHT) -> int:
    """A chart's height, at which the labels of so many rows do not touch."""
    return max(HEIGHT, rows * lines_each * LINE_HEIGHT + besides)


def intervals(rows: Sequence[Estimate], x: Axis) -> Figure:
    """A dot and a bar for each estimate, with the first at the top."""
    rows = rows[::-1]
    values = [row.value for row in rows]
    trace = {
        "type": "scatter",
        "mode": "markers",
        "name": "",
        "x": values,
        "y": [_safe(row.name) for row in rows],
        "marker": {"color": COLOURS[0], "size": 9},
        "error_x": _whiskers(values, [(row.low, row.high) for row in rows], COLOURS[0]),
    }
    figure = _figure([trace], x, Axis("", "category"), hovermode="closest")
    figure["layout"]["xaxis"]["rangemode"] = "tozero"
    names = [_wrapped(row.name, NAME_WIDTH) for row in rows]
    labels = ["<br>".join(lines) for lines in names]
    figure["layout"]["yaxis"] |= {"tickvals": trace["y"], "ticktext": labels}
    figure["layout"]["height"] = _height_for(len(rows), max(map(len, names), default=0) + 1)
    return figure


def dots(names: Values, xs: Values, ys: Values, x: Axis, y: Axis) -> Figure:
    """A scatter whose first points are named in a legend, and all of them under the pointer.

    Names beside the points would overlap wherever points are close. The shapes are hollow, so
    that points in one place all show.
    """

    def trace(own: slice, label: str, marker: dict[str, Any]) -> dict[str, Any]:
        return {
            "type": "scatter",
            "mode": "markers",
            "name": label,
            "x": list(xs[own]),
            "y": list(ys[own]),
            "text": ["<br>".join(_wrapped(name, LEGEND_WIDTH)) for name in names[own]],
            "hoverinfo": "x+y+text",
            "marker": marker,
        }

    named = [_wrapped(name, LEGEND_WIDTH) for name in names[:MOST_LABELLED]]
    traces = []
    for at, lines in enumerate(named):
        shape = {"symbol": f"{SYMBOLS[at]}-open", "size": 11, "line": {"width": 2}}
        traces.append(trace(slice(at, at + 1), "<br>".join(lines), shape | {"color": COLOURS[at]}))
    if len(names) > MOST_LABELLED:
        traces.append(trace(slice(MOST_LABELLED, None), "Others", {"color": "#8A93A0", "size": 6}))
    height = HEIGHT + LINE_HEIGHT * sum(map(len, named))
    figure = _figure(traces, x, y, hovermode="closest", showlegend=True, height=height)
    figure["layout"]["legend"]["maxheight"] = height
    return figure


def waterfall(steps: Mapping[str, float], total: str, y: Axis) -> Figure:
    """Steps up and down, and then their sum under the name `total`."""
    trace = {
        "type": "waterfall",
        "name": "",
        "x": [*steps, total],
        "y": [*steps.values(), 0],
        "measure": [*["relative"] * len(steps), "total"],
        "text": [f"{value:z.1%}" for value in (*steps.values(), sum(steps.values()))],
        "textposition": "outside",
        "cliponaxis": False,
        "hoverinfo": "x+text",
        "increasing": {"marker": {"color": COLOURS[2]}},
        "decreasing": {"marker": {"color": COLOURS[5]}},
        "totals": {"marker": {"color": COLOURS[0]}},
        "connector": {"line": {"color": "#B6BDC7", "width": 1}},
    }
    return _figure(
        [trace],
        Axis("", "category"),
        y,
        hovermode="closest",
        margin={"l": 10, "r": 12, "t": 25, "b": 10},
    )


def heatmap(
    xs: Values, ys: Values, cells: Sequence[Values], x: Axis, y: Axis, value: Axis
) -> Figure:
    """A grid of `cells`, with a row for each of `ys` from the top."""
    spelling = ".1%" if value.kind == "percent" else ",.2~f"
    trace = {
        "type": "heatmap",
        "x": _all_safe(xs),
        "y": _all_safe(ys),
        "z": [list(row) for row in cells],
        "colorscale": "Cividis",
        "showscale": len(xs) > MOST_LABELLED,
        "colorbar": {"title": {"text": value.title}, "tickformat": spelling, "thickness": 10},
        "texttemplate": f"%{{z:{spelling}}}" if len(xs) <= MOST_LABELLED else "",
        "hovertemplate": f"%{{x}}, %{{y}}<br>{value.title}: %{{z:{spelling}}}<extra></extra>",
    }
    figure = _figure([trace], x, y, hovermode="closest")
    layout = figure["layout"]
    layout["yaxis"] |= {"autorange": "reversed", "dtick": 1}
    layout["height"] = _height_for(len(ys), besides=UPRIGHT_LABELS_HEIGHT)
    if len(xs) > MOST_LABELLED:
        layout["xaxis"] |= {"tickangle": -90, "tickfont": {"size": 10}}
    return figure
