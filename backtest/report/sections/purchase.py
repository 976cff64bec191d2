"""A run's report on what was paid."""

from backtest.models.prepayment import ASSUMED_CPR
from backtest.report.blocks import PageSection, PageTable
from backtest.report.formats import Currency, count, percent
from backtest.results.summary.purchase import PurchaseSummary
from backtest.results.summary.run import RunSummary

OTHER_PICKS = (
    "That is for the same loans. This strategy's picks depend on the price, so a run at another "
    "price may buy others."
)


def answers(summary: RunSummary) -> list[str]:
    """What the first screen says of a price other than par, and of a target."""
    purchase = summary.purchase
    if purchase is None:
        return []
    sentences = []
    if purchase.price != 1 or purchase.price_varies:
        sentences.append(_paid(purchase, Currency.of(summary.data)))
    if purchase.target_irr is not None:
        sentences += _for_target(purchase)
    if sentences and summary.portfolio.valued and summary.assumptions.valuation != "projected":
        sentences.append(_at_principal(summary))
    if purchase.approximated_loans:
        sentences.append(
            f"The expected returns of {count(purchase.approximated_loans)} loans at this price are "
            "approximate: their forecasts came without a duration, so it is taken from the "
            f"contract, with {ASSUMED_CPR:.0%} of loans prepaying each year."
        )
    return [" ".join(sentences)] if sentences else []


def sections(summary: RunSummary) -> list[PageSection]:
    """The returns by price and loss multiple. A run stored by 0.1.0 has none."""
    purchase = summary.purchase
    if purchase is None:
        return []
    sentences = [
        _paid(purchase, Currency.of(summary.data)),
        "The table keeps the picks and changes only what was paid for them. Net losses are scaled "
        "as in the stress tests.",
    ]
    if purchase.price_varies:
        sentences.append("Each row moves every loan's price in proportion, and gives their mean.")
    tables = [_by_price(purchase)]
    if prices := purchase.price_for_target_by_loss:
        title = f"The price that earns {percent(purchase.target_irr)} a year"
        header = ["Target IRR", *_loss_headings(purchase)]
        row = [purchase.target_irr, *prices]
        tables.append(PageTable(title, header, [row], [percent] * len(header)))
    return [PageSection("Price", tables, sentences)]


def _paid(purchase: PurchaseSummary, currency: Currency) -> str:
    on_average = " on average" if purchase.price_varies else ""
    return (
        f"The price was {percent(purchase.price)} of principal{on_average}, for "
        f"{currency.whole(purchase.principal)} of principal."
    )


def _at_principal(summary: RunSummary) -> str:
    projected = summary.portfolio.by_valuation["projected"].irr
    return (
        "Open loans are valued by their principal, whatever was paid, so all of a premium or "
        "discount counts already. With their cash projected, the notes earn "
        f'{percent(projected)} a year. To find a price to bid, use valuation.method = "projected".'
    )


def _for_target(purchase: PurchaseSummary) -> list[str]:
    target = f"{percent(purchase.target_irr)} a year"
    if not purchase.price_for_target:
        return [f"No price would have earned {target}."]
    price = f"{percent(purchase.price_for_target)} of principal"
    if purchase.price_varies:
        price += f" for every loan, or at {purchase.scale_for_target:.4f} times each one's price"
    sentences = [f"The notes would have earned {target} at a price of {price}."]
    if purchase.picks_depend_on_price:
        sentences.append(OTHER_PICKS)
    return sentences


def _by_price(purchase: PurchaseSummary) -> PageTable:
    header = ["Price", *_loss_headings(purchase)]
    rows = [[each.price, *each.irr] for each in purchase.by_price]
    return PageTable("IRR by price and losses", header, rows, [percent] * len(header))


def _loss_headings(purchase: PurchaseSummary) -> list[str]:
    return [f"Losses {multiple:g}x" for multiple in purchase.loss_multiples]
