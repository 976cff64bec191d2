"""Each model and label rule on the real LoanStats3a file, under BACKTEST_REAL_DATA."""

import os
from pathlib import Path

import numpy as np

import backtest
from tests.benchmarks.harness import WORK, command, fresh, row, settings

FROM_2010 = {"walk.start": "2010-01-01"}
FOREST = {
    "model.kind": "sklearn.ensemble.RandomForestClassifier",
    "model.params.min_samples_leaf": 20,
}
CLASSIFIERS = {
    "LightGBM": {},
    "Logistic regression": {"model.kind": "logistic"},
    "Random forest": FOREST,
}


def show(name, summary, auc=None):
    cells = [f"{summary[part]['irr']:.2%}" for part in ("portfolio", "buy_all")]
    cells.append(f"{summary['yardsticks']['highest_rate']['irr']:.2%}")
    row(
        name, summary["period"]["first_issued"][:7], f"{auc or summary['model']['auc']:.3f}", *cells
    )


def main():
    if "BACKTEST_REAL_DATA" not in os.environ:
        print("Skipped: BACKTEST_REAL_DATA is not set.")
        return
    real = Path(os.environ["BACKTEST_REAL_DATA"])
    path = real / "lending-club/LoanStats3a.csv.zip"
    fresh("cache")
    row(
        "safe-high-yield, cold",
        command("run", "safe-high-yield", "--data", path, "--out", fresh("real")),
    )
    row(
        "rerun",
        command(
            "run",
            "safe-high-yield",
            "--data",
            path,
            "--out",
            WORK / "real",
            *settings("selection.share=0.1"),
        ),
    )
    row(
        "score",
        command(
            "score",
            WORK / "real",
            real / "lending-club/InFunding_2013.listings.csv",
            "--out",
            WORK / "picks.csv",
        ),
    )
    unemployment = settings(f"features.unemployment={real / 'economy/ststdsadata.xlsx'}")
    row(
        "daily-walk",
        command("run", "daily-walk", "--data", path, "--out", fresh("real"), *unemployment),
    )

    tape = backtest.load(path)
    for name, model in CLASSIFIERS.items():
        for labels in ("resolved", "seasoned"):
            overrides = FROM_2010 | model | {"model.labels": labels}
            show(
                f"{name}, {labels}",
                backtest.run("safe-high-yield", tape, overrides=overrides).summary,
            )
    seeds = [
        backtest.run("expected-return", tape, overrides=FROM_2010 | {"model.seed": seed}).summary
        for seed in range(5)
    ]
    row(
        "Hazard, five seeds",
        *(
            np.mean([each[part][key] for each in seeds]).round(4)
            for part, key in (("model", "auc"), ("portfolio", "irr"), ("buy_all", "irr"))
        ),
    )
    summary = backtest.run(
        "safe-high-yield", tape, overrides=FROM_2010 | {"report.shuffled_check": True}
    ).summary
    row(
        "Lender's ranking",
        f"{summary['model']['lender_auc']:.3f}",
        "Shuffled",
        summary["model"]["shuffled"],
    )
    for as_of in ("2011-07-01", "2012-01-01", "2012-07-01", None):
        values = backtest.run(
            "buy-all", tape, overrides={"data.as_of": as_of} if as_of else {}
        ).summary["portfolio"]["by_valuation"]
        row(as_of or "final", *(f"{method} {value['irr']:.2%}" for method, value in values.items()))
