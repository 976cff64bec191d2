"""What a run or a comparison took for granted, and what it was made from."""

from backtest.report import curves
from backtest.report.blocks import PageSection, PageTable
from backtest.report.formats import count, percent, share
from backtest.results.summary.provenance import AssumedTerms, Provenance, Settings


def section(summary: Provenance, config: Settings | None = None) -> PageSection:
    """The assumptions in words, the data and versions, and a run's `config`."""
    facts = {
        "Loans on the tape": count(summary.data.loans),
        "Snapshot": str(summary.data.snapshot),
        "Fingerprint": summary.data.fingerprint,
    }
    tables = [PageTable.pairs("Data and versions", ("Item", "Value"), facts | summary.versions)]
    if config is not None:
        tables.append(PageTable.pairs("Config", ("Key", "Value"), config, folded=True))
    return PageSection("Assumptions", tables, _in_words(summary.assumptions))


def _in_words(given: AssumedTerms) -> list[str]:
    sentences = [
        "A loan is ranked only against loans issued with it. A model learns only from what was "
        "known by the loan's issue date; outside scores are taken at their stated dates.",
        f"Service fees: {_fees(given)}. Recoveries are net of collection fees. Taxes are left out.",
        f"Open loans are never dropped. They are valued {_valuation(given)}.",
        f"Forecasts expect a default to be known {given.default_delay_months} months after the "
        f"last payment, and {share(given.recovery_rate)} of its principal to be recovered.",
    ]
    if given.rebuilt_loans:
        sentences.append(
            f"The monthly cash of {count(given.rebuilt_loans)} loans is rebuilt from totals: "
            "it adds up to them, its timing is approximate, and recoveries come "
            f"{given.recovery_delay_months} months after charge-off."
        )
    if given.fee_capped_loans:
        sentences.append(
            f"On {count(given.fee_capped_loans)} loans, taken to be those issued from 2015, a "
            "prepayment in the first year bears the fee only on the regular instalment."
        )
    if given.publication_lag:
        sentences.append(f"The investor sees every outcome {given.publication_lag} months late.")
    return [*sentences, *(given.corrections or [])]


def _fees(given: AssumedTerms) -> str:
    if given.recorded_fees:
        return "those recorded in the file"
    fees = []
    if given.service_fee:
        fees.append(f"{percent(given.service_fee)} of each payment")
    if given.annual_fee:
        fees.append(f"{percent(given.annual_fee)} a year on principal")
    return " and ".join(fees) or "none"


def _valuation(given: AssumedTerms) -> str:
    if given.valuation_curves:
        own = curves.in_words(given.valuation_curves)
        return f"by projecting their cash from their lateness and the config's own curves: {own}"
    write_downs = ", ".join(f"{value:.0%}" for value in given.write_downs)
    phrases = {
        "projected": "by projecting their cash from their age, grade, term and lateness",
        "write-down": f"at principal less write-downs for lateness ({write_downs})",
        "par": "at principal",
    }
    return phrases[given.valuation]
