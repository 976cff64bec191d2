"""The peer: the walk-forward loop that a competent analyst writes with pandas and LightGBM.

python tests/benchmarks/peer.py LOANS.csv SCORES.parquet
"""

import sys

import pandas as pd
from lightgbm import LGBMClassifier

from backtest.publishers.lending_club import columns as layout

CATEGORIES = [
    name
    for name in (*layout.UPPER_CASE, *layout.LOWER_CASE, *layout.TITLE_CASE)
    if name != "zip_code"
]
NUMBERS = ["loan_amnt", "term", "int_rate", "installment", *layout.NUMBERS]


def month(text):
    dates = pd.to_datetime(text, format="%b-%Y")
    return dates.dt.year * 12 + dates.dt.month - 1


def main(path, out):
    dates = ["issue_d", "last_pymnt_d", "earliest_cr_line"]
    loans = pd.read_csv(
        path,
        engine="pyarrow",
        header=1,
        on_bad_lines="skip",
        usecols=["id", "loan_status", *dates, *NUMBERS, *CATEGORIES],
    ).dropna(subset="issue_d")
    for name in ("term", "int_rate", "revol_util"):
        loans[name] = pd.to_numeric(loans[name].str.strip(" %months"))
    loans[CATEGORIES] = loans[CATEGORIES].astype("category")
    issued = month(loans["issue_d"])
    loans["credit_history"] = issued - month(loans["earliest_cr_line"])
    features = loans[[*NUMBERS, *CATEGORIES, "credit_history"]]
    features = features.loc[:, features.isna().mean() <= 0.5]

    bad = loans["loan_status"].str.endswith("Charged Off")
    resolved = bad | loans["loan_status"].str.endswith("Fully Paid")
    known = month(loans["last_pymnt_d"]).fillna(issued) + 5 * bad
    scores = pd.Series(float("nan"), index=loans.index)
    for now in sorted(issued.unique()):
        past = resolved & (known < now)
        if past.sum() >= 200 and bad[past].sum() >= 30:
            model = LGBMClassifier(verbose=-1).fit(features[past], bad[past])
            scores[issued == now] = model.predict_proba(features[issued == now])[:, 1]
    pd.DataFrame({"loan_id": loans["id"].astype(str), "p_default": scores}).dropna().to_parquet(out)


if __name__ == "__main__":
    main(*sys.argv[1:])
