"""Slices and the split of the lift, a loan at a time, with open loans written down."""

from collections import defaultdict

from tests import oracle

NOTE = 25
WRITE_DOWNS = {"Current": 0, "Late (16-30 days)": 0.59, "Late (31-120 days)": 0.77}


def measures(rows, snapshot):
    if not rows:
        return {"loans": 0, "invested": 0, "profit": 0, "roi": None, "irr": None, "net_loss": None}
    flows = oracle.portfolio(rows, snapshot)
    invested = NOTE * len(rows)
    return {
        "loans": len(rows),
        "invested": invested,
        "profit": sum(flows),
        "roi": sum(flows) / invested,
        "irr": oracle.irr(flows),
        "net_loss": sum(map(lost_share, rows)) / len(rows),
    }


def lost_share(row):
    unpaid = row["funded_amnt"] - row["total_rec_prncp"]
    recovered = row["recoveries"] - row["collection_recovery_fee"]
    return (unpaid * WRITE_DOWNS.get(row["loan_status"], 1) - recovered) / row["funded_amnt"]


def weighted(slices, shares, snapshot):
    """Each slice's flows by month, if it had this share of a dollar."""
    found = defaultdict(dict)
    for key, rows in slices.items():
        if rows:
            first = min(oracle.month(row["issue_d"]) for row in rows)
            for when, flow in enumerate(oracle.portfolio(rows, snapshot), first - snapshot):
                found[key][when] = flow * shares[key] / (NOTE * len(rows))
    return found


def rate_of(slices):
    months = [when for flows in slices.values() for when in flows]
    span = range(min(months), max(months) + 1)
    return oracle.irr([sum(flows.get(when, 0) for flows in slices.values()) for when in span])


def parts(first, second):
    """The gap between two IRRs, shared out by what each slice adds at the second's rate."""
    rate = rate_of(second)

    def worth(flows):
        return sum(flow / (1 + rate) ** (when / 12) for when, flow in flows.items())

    added = {key: worth(first[key]) - worth(second[key]) for key in list(second)}
    gap = rate_of(first) - rate
    return {key: gap * dollars / sum(added.values()) for key, dollars in added.items()}


def mix_and_selection(picks, everything, snapshot):
    def shares(slices):
        return {key: len(slices[key]) / sum(map(len, slices.values())) for key in everything}

    buy_all = weighted(everything, shares(everything), snapshot)
    blend = weighted(everything, shares(picks), snapshot)
    ours = weighted(picks, shares(picks), snapshot)
    return parts(blend, buy_all), parts(ours, blend)


def holds(label, number):
    """Whether a slice's label is true of a number."""
    if not isinstance(label, str):
        return label == number
    words = label.replace(",", "").replace("<", "").split()
    if words[0] == "under":
        return number < float(words[1])
    return float(words[0]) <= number and (words[2] == "over" or number < float(words[2]))
