"""The [search] section: the seal, and how many strategies were tried on the way to this one."""

from pydantic import Field

from backtest.config.fields import Day, Section


class Search(Section):
    """How a strategy was found. The workbench writes this into the configs that it saves."""

    sealed_from: Day | None = Field(
        default=None, description="Loans issued from this day are taken out before pricing."
    )
    tries: int = Field(default=1, ge=1, description="The strategies tried, this one included.")
    independent_tries: float | None = Field(
        default=None,
        ge=1,
        description="The unrelated tries that the verdict on luck allows for. Unset: `tries`.",
    )
    revealed_after: int | None = Field(
        default=None, ge=0, description="If the seal was opened, after how many tries."
    )

    @property
    def chances(self) -> float:
        """How many chances luck had."""
        return self.independent_tries or self.tries
