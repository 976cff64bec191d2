"""Freddie Mac's single-family loan-level data, in its layouts before and since Release 47."""

from collections.abc import Sequence
from dataclasses import replace

from backtest.publishers.agencies import loans
from backtest.publishers.agencies.agency import ECONOMICS, LOSS_PUBLISHED_MONTHS, Agency
from backtest.publishers.agencies.publisher import AgencyPublisher
from backtest.publishers.freddie_mac import layout, losses
from backtest.tables import Table
from backtest.tape.core import Tape
from backtest.workers import Workers

# A home takes as long to sell as Fannie Mae's, but here the code comes only with the sale.
MONTHS_TO_RECOVERY = ECONOMICS.default_delay_months + ECONOMICS.recovery_delay_months
NO_MONTHS = (
    "There is no performance file, so these loans have no outcomes, and are dated by their first "
    "payment. To backtest them, give the origination and performance files together."
)


class FreddieMac(AgencyPublisher):
    """The Publisher for origination and performance files."""

    agency = Agency(
        name="Freddie Mac",
        listings_file="origination",
        kinds=layout.KINDS,
        id_pattern=layout.ID_PATTERN,
        numbers=layout.NUMBERS,
        categories=layout.CATEGORIES,
        missing=layout.MISSING,
        spell=layout.spell,
        endings=layout.ENDINGS,
        loss_fields=losses.FIELDS,
        figures=losses.figures,
        with_losses=losses.with_losses,
        known_later=("servicer", "mi_cancelled", "non_interest_bearing", *losses.FIELDS),
        rounded_months=layout.ROUNDED_MONTHS,
        economics=replace(
            ECONOMICS,
            default_delay_months=MONTHS_TO_RECOVERY - LOSS_PUBLISHED_MONTHS,
            recovery_delay_months=LOSS_PUBLISHED_MONTHS,
        ),
        foreclosure_delay_months=ECONOMICS.default_delay_months,
    )

    def read(self, tables: Sequence[Table], workers: Workers) -> Tape:
        """All the mortgages in these tables. Origination files alone are loans on offer."""
        files = self.files(tables)
        if any(file.kind.has_months for file in files):
            return super().read(tables, workers)
        tape = loans.read_offered(self.agency, files, self.data)
        return replace(tape, notes=(*tape.notes, NO_MONTHS))
