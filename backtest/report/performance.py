"""The sections on pool performance and on drift, for a run's page and an inspection's."""

import polars as pl

from backtest.portfolio.performance.lateness import DESTINATIONS, STATES
from backtest.portfolio.performance.speeds import pooled
from backtest.portfolio.performance.vintages import BY_PURCHASE
from backtest.report import plots
from backtest.report.blocks import Block, Chart, ChartChoice, PageSection, PageTable
from backtest.report.formats import Currency, count, decimal, percent, share, text
from backtest.report.plots import Axis
from backtest.results.performance_tables import SCORE, Performance
from backtest.results.summary.performance import PerformanceSummary

LEAST_LOANS_CHARTED = 30  # the last few loans of a pool would set the scale of a whole chart
MOST_MONTHS_CHARTED = 72  # a longer history opens by quarter
MOST_DRIFTS_CHARTED = 4
MOST_YEARS_UNFOLDED = 10
MOST_BARS = 12
LARGE_PSI = 0.25
PERIODS = {"month": "1mo", "quarter": "1q", "year": "1y"}
VINTAGES = {"year": "vintage", "quarter": "vintage quarter", "month": "vintage month"}
MONTH = Axis("", "date")
AGAINST_TRAINING = "the training set of the model that was in force as the period began"
AGAINST_EARLIER = "all the loans issued before the period, which stand for a training set"


def pool_sections(
    whose: str, summary: PerformanceSummary | None, tables: Performance, currency: Currency
) -> list[PageSection]:
    """Losses, speeds and lateness, if the loans have cash. `whose` begins a sentence."""
    if summary is None:
        return []
    blocks: list[Block] = [_vintages(tables.vintage_losses), *_speeds(tables.speeds)]
    blocks.append(_by_year(tables.speeds, currency))
    if len(tables.delinquency):
        blocks.insert(-1, _delinquency(tables.delinquency))
        blocks.append(_roll_rates(tables.roll_rates))
    return [PageSection("Pool performance", blocks, _sentences(whose, summary, tables))]


def in_short(whose: str, summary: PerformanceSummary) -> str:
    """The rates over all the months measured."""
    said = f"{whose} have no whole month of history yet."
    if summary.cdr is not None:
        said = (
            f"{whose} prepaid at {share(summary.cpr)} a year (CPR) and defaulted at "
            f"{share(summary.cdr)} a year (CDR), by balance."
        )
    if summary.severity is not None:
        said += f" Defaults lost {share(summary.severity)} of their principal, after recoveries."
    return said


def _sentences(whose: str, summary: PerformanceSummary, tables: Performance) -> list[str]:
    sentences = [f"{in_short(whose, summary)} Nothing here is projected."]
    if summary.rebuilt_share:
        which = "Cash"
        if summary.rebuilt_share < 1:
            which = f"For {share(summary.rebuilt_share)} of the principal, cash"
        sentences.append(
            f"{which} is rebuilt from each loan's totals, so its timing is approximate: whatever a "
            "loan prepaid counts when it was paid off."
        )
    if summary.rebuilt_share and len(tables.delinquency):
        sentences.append("Delinquency and roll rates are of the loans with real records.")
    elif not len(tables.delinquency):
        sentences.append("Delinquency and roll rates need a tape that records lateness each month.")
    return sentences


def _vintages(losses: pl.DataFrame) -> ChartChoice:
    caption = "Net of recoveries, and only to the age that the whole vintage has reached."
    if BY_PURCHASE in losses["by"]:
        caption += (
            " A vintage is when its loans were made, and each counts from its age when bought. "
            "Losses before then are not on the tape, so a curve that starts later lacks more."
        )
    figures = {}
    for (by,), table in losses.group_by("by", maintain_order=True):
        curves = {
            vintage: (curve["age"].to_list(), _rounded(curve["cumulative_net_loss"]))
            for (vintage,), curve in table.group_by("vintage", maintain_order=True)
        }
        age = Axis("Months since purchase" if by == BY_PURCHASE else "Months since issue")
        lost = Axis("Lost, of principal bought", "percent")
        figures[VINTAGES.get(by, by)] = _in_order(plots.lines(curves, age, lost))
    return ChartChoice("Cumulative losses by", figures, caption)


def _in_order(figure: plots.Figure) -> plots.Figure:
    """Too many lines for a legend go from pale to dark, and are named under the pointer."""
    lines = figure["data"]
    if len(lines) <= 2 * len(plots.COLOURS):
        return figure
    for at, line in enumerate(lines):
        lightness = 82 - 62 * at / (len(lines) - 1)
        line["mode"] = "lines"
        line["line"] = {"color": f"hsl(202, 75%, {lightness:.0f}%)", "width": 1.2}
        line["showlegend"] = at in (0, len(lines) // 2, len(lines) - 1)
    figure["layout"]["hovermode"] = "closest"
    return figure


def _rounded(rates: pl.Series) -> list[float | None]:
    """To more digits than a chart shows, which keeps the page small."""
    return rates.round(6).to_list()


def _days(months: pl.Series) -> list[str]:
    return months.cast(pl.String).to_list()


def _well_stocked(table: pl.DataFrame, loans: pl.Expr) -> pl.DataFrame:
    """The rows with enough loans to chart or, in a pool that never had as many, all of them."""
    enough = table.filter(loans >= LEAST_LOANS_CHARTED)
    return enough if len(enough) else table


def _from_zero(figure: plots.Figure) -> plots.Figure:
    figure["layout"]["yaxis"]["rangemode"] = "tozero"
    return figure


def _speeds(speeds: pl.DataFrame) -> list[ChartChoice]:
    months = _well_stocked(speeds, pl.col("loans"))
    names = list(PERIODS) if len(months) <= MOST_MONTHS_CHARTED else ["quarter", "month", "year"]
    periods = {name: pooled(months, pl.col("month").dt.truncate(PERIODS[name])) for name in names}
    thin = ""
    if (speeds["loans"] > 0).sum() > (months["loans"] > 0).sum():
        thin = f" Months with under {LEAST_LOANS_CHARTED} loans are only in the CSV file."

    def choice(title: str, rate: str, axis: str, caption: str) -> ChartChoice:
        figures = {}
        for name, table in periods.items():
            table = table.drop_nulls(rate)
            line = {axis: (_days(table["period"]), _rounded(table[rate]))}
            figures[name] = _from_zero(plots.lines(line, MONTH, Axis(axis, "percent")))
        return ChartChoice(title, figures, caption)

    prepaid = f"Of the balance after scheduled principal, as a yearly rate.{thin}"
    defaulted = "Of the opening performing balance, as a yearly rate."
    lost = "By when the loans defaulted. Those with recoveries still to come are left out."
    charts = {
        "cpr": choice("Prepayments by", "cpr", "CPR", prepaid),
        "cdr": choice("Defaults by", "cdr", "CDR", defaulted),
        "severity": choice("Loss severity by", "severity", "Lost, of principal in default", lost),
    }
    return [chart for rate, chart in charts.items() if months[rate].count()]


def _by_year(speeds: pl.DataFrame, currency: Currency) -> PageTable:
    years = pooled(speeds, pl.col("month").dt.strftime("%Y"))
    return PageTable(
        title="Speeds by calendar year",
        header=["Year", "Prepaid", "Defaulted", "CPR", "CDR", "Severity"],
        rows=list(
            map(list, years["period", "prepaid", "defaulted", "cpr", "cdr", "severity"].rows())
        ),
        formats=[text, currency.whole, currency.whole, percent, percent, share],
        folded=len(years) > MOST_YEARS_UNFOLDED,
    )


def _state_name(state: str) -> str:
    return f"{state} days" if state in STATES[1:] else state.capitalize()


def _delinquency(delinquency: pl.DataFrame) -> Chart:
    table = _well_stocked(delinquency, pl.col("loans").sum().over("month"))
    late = {
        _state_name(state): _rounded(table.filter(state=state)["share"]) for state in STATES[1:]
    }
    months = _days(table["month"].unique(maintain_order=True))
    series = {name: (months, shares) for name, shares in late.items()}
    figure = plots.lines(series, MONTH, Axis("Late, of the balance", "percent"))
    for line in figure["data"]:
        line |= {"stackgroup": "late", "line": line["line"] | {"width": 1}}
    return Chart("Delinquency", figure, "At each month's end. Loans in default have left the pool.")


def _roll_rates(roll_rates: pl.DataFrame) -> PageTable:
    rows = [
        [_state_name(state), *moves["rate"], moves["loans"].sum()]
        for (state,), moves in roll_rates.group_by("from", maintain_order=True)
    ]
    return PageTable(
        title="Roll rates, as the share of each state's balance that is in each a month later",
        header=["From", *map(_state_name, DESTINATIONS), "Loan-months"],
        rows=rows,
        formats=[text, *[percent] * len(DESTINATIONS), count],
    )


def drift_sections(drift: pl.DataFrame, against: str) -> list[PageSection]:
    """The PSI of the score and of each feature, if any period has loans to be compared with."""
    if drift.is_empty():
        return []
    psi = pl.col("psi")
    columns = drift.group_by("column", maintain_order=True).agg(
        period=pl.col("period").last().dt.strftime("%Y-%m"), latest=psi.last(), highest=psi.max()
    )
    columns = columns.sort(
        pl.col("column") == SCORE, "latest", descending=True, maintain_order=True
    )
    sentences = [
        f"The population stability index (PSI) compares each period's loans on offer with "
        f"{against}. By custom, under 0.1 is little change and over {LARGE_PSI} is a large one."
    ]
    if SCORE in columns["column"]:
        sentences.append(f"Scores ({SCORE}) are those that the loans had when they were on offer.")

    def figure(names: list[str]) -> plots.Figure:
        own = {name: drift.filter(column=name) for name in names}
        series = {
            name: (_days(each["period"]), _rounded(each["psi"])) for name, each in own.items()
        }
        return _from_zero(plots.lines(series, MONTH, Axis("PSI")))

    names = columns["column"].to_list()
    figures = {"the most moved": figure(names[:MOST_DRIFTS_CHARTED])}
    figures |= {name: figure([name]) for name in names}
    latest = drift.filter(pl.col("period") == pl.col("period").max()).sort(
        "psi", descending=True, maintain_order=True
    )
    bars = plots.ranked_bars(dict(latest.head(MOST_BARS)["column", "psi"].rows()), Axis("PSI"))
    table = PageTable(
        title="Drift of every column",
        header=["Column", "Last period", "PSI then", "Highest PSI"],
        rows=list(map(list, columns.rows())),
        formats=[text, text, decimal, decimal],
        folded=True,
    )
    blocks = ChartChoice("Drift of", figures), Chart("Drift in the last period", bars), table
    return [PageSection("Drift", blocks, sentences)]
