"""What a publisher's columns are for, and what its files turned out to hold."""

from dataclasses import dataclass, field


@dataclass(frozen=True, kw_only=True)
class Layout:
    """The roles of a tape's listing columns. A role that is None has no column."""

    source: str
    features: tuple[str, ...]  # listing columns that a model may use, the most telling first
    declared: tuple[str, ...] = ()  # listing columns that only the user's config says were such
    computed: tuple[str, ...] = ()  # the features that a feature function gave
    function: str | None = None  # what identifies that function
    known_later: tuple[str, ...] = ()
    unused: tuple[str, ...] = ()  # the files' other columns
    aliases: dict[str, str] = field(default_factory=dict)  # our name for each of the file's own
    identity: tuple[str, ...] = ()  # what tells loans apart where they have no ids; else all
    worked_out: tuple[str, ...] = ()  # listing columns that only restate others
    lacks: tuple[str, ...] = ()  # what the files would need in order to be priced
    term_unit_is_known: bool = True
    orders: dict[str, tuple[str, ...]] = field(default_factory=dict)  # categories with an order
    directions: dict[str, int] = field(default_factory=dict)  # 1: more is riskier; -1: safer
    risk_band: str | None = None
    risk_rank: str = "annual_rate"  # the lender's own finest ranking
    profile: tuple[str, ...] = ()  # more columns to show default rates by
    income: str | None = None
    credit_line: str | None = None
    description: str | None = None
    state: str | None = None
    whole_loan: str | None = None
    currency: str = "$"  # the sign that the file's amounts carried
    has_outcomes: bool = True
    records_lateness: bool = False  # month by month, in the tape's `arrears`
    synthetic: bool = False

    @property
    def why_not_priced(self) -> str:
        """What `lacks` means, for the user."""
        return f"These loans can be counted, but pricing them needs {'; and '.join(self.lacks)}."
