"""The [data.history] section: a tape with a row for each loan and month."""

from pydantic import Field

from backtest.config.fields import Section


class HistoryColumns(Section):
    """Maps a tape with a row for each loan and month."""

    id: str = Field(description="The loan's id.")
    period: str = Field(description="The month that the row reports on.")
