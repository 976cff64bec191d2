"""The [financing] section: debt against the loans held."""

from backtest.config.fields import Section


class Financing(Section):
    """Money borrowed against the loans."""
