"""What a summary says of what was paid. Prices are shares of principal."""

from dataclasses import dataclass


@dataclass(frozen=True)
class AtPrice:
    """The picks' IRR at a mean price, under each of the summary's `loss_multiples`."""

    price: float
    irr: list[float | None]


@dataclass(frozen=True, kw_only=True)
class PurchaseSummary:
    """The figures under the key `purchase`. Those of a target are left out without one."""

    principal: float
    price: float  # all that was paid, over the principal
    price_varies: bool  # from loan to loan
    picks_depend_on_price: bool  # so a run at another price may buy other loans
    loss_multiples: list[float]
    by_price: list[AtPrice]
    approximated_loans: int = 0  # on offer, whose expected return took an assumed duration
    target_irr: float | None = None
    price_for_target: float | None = None  # one price for every loan
    scale_for_target: float | None = None  # or else this multiple of each loan's own price
    price_for_target_by_loss: list[float] | None = None  # the mean of those, by `loss_multiples`
