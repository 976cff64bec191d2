"""Fannie Mae's single-family loan performance data, in its legacy and current layouts."""

from backtest.publishers.agencies.agency import LOSS_DATES, Agency
from backtest.publishers.agencies.publisher import AgencyPublisher
from backtest.publishers.fannie_mae import layout, losses


class FannieMae(AgencyPublisher):
    """The Publisher for acquisition, performance and single files."""

    agency = Agency(
        name="Fannie Mae",
        listings_file="acquisition",
        kinds=layout.KINDS,
        id_pattern=layout.ID_PATTERN,
        numbers=layout.NUMBERS,
        categories=layout.CATEGORIES,
        spell=layout.spell,
        endings=layout.ENDINGS,
        loss_fields=losses.FIELDS,
        figures=losses.figures,
        with_losses=losses.with_losses,
        known_later=("payment_deferral", *LOSS_DATES, *layout.LOSS_AMOUNTS),
    )
