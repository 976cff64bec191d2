"""A user's own curves, in words."""

LABELS = {
    "cdr": "CDR",
    "cumulative_net_loss": "cumulative net loss",
    "loss_timing": "its shares by year",
    "cpr": "CPR",
    "severity": "severity",
    "recovery_lag_months": "months to recovery",
}


def in_words(curves: dict[str, str]) -> str:
    """Such as "CDR 0.05, CPR 150 PSA"."""
    return ", ".join(f"{LABELS.get(key, key)} {curve}" for key, curve in curves.items())
