"""Each model and label rule on the real LoanStats3a file, under BACKTEST_REAL_DATA.

The return regressor's label rules are also tried on synthetic tapes, which span more years.
"""

import os
from datetime import date
from pathlib import Path

import numpy as np
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import backtest
from backtest.config.learning import ModelSettings
from backtest.models.labels import Labels
from tests import tapes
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
XGBOOST = {
    "model.kind": "xgboost.XGBClassifier",
    "model.params": {"n_estimators": 100, "max_depth": 2, "learning_rate": 0.05},
}
RETURNS = {"model.kind": "lightgbm", "model.target": "return"}
SYNTHETIC_LOANS = 60_000


def show(name, summary, auc=None):
    cells = [f"{summary[part]['irr']:.2%}" for part in ("portfolio", "buy_all")]
    cells.append(f"{summary['yardsticks']['highest_rate']['irr']:.2%}")
    row(
        name, summary["period"]["first_issued"][:7], f"{auc or summary['model']['auc']:.3f}", *cells
    )


def own_models(tape):
    """XGBoost by name, and the words of the description in a pipeline."""
    show("XGBoost", backtest.run("safe-high-yield", tape, overrides=FROM_2010 | XGBOOST).summary)
    columns = make_column_transformer(
        (TfidfVectorizer(min_df=5), "desc"),
        (OneHotEncoder(handle_unknown="ignore"), ["grade", "purpose"]),
    )
    model = make_pipeline(columns, LogisticRegression())
    raw = FROM_2010 | {"model.inputs": "raw"}
    show("TF-IDF", backtest.run("safe-high-yield", tape, overrides=raw, model=model).summary)


def show_returns(name, loans, overrides):
    """The first month, AUC, mean forecast, IRR and buy-all's IRR, averaged over some tapes."""
    figures = []
    for tape in loans:
        result = backtest.run("expected-return", tape, overrides=overrides)
        summary = result.summary
        forecast = result.predictions["expected_return"].mean()
        figures.append([summary["model"]["auc"], forecast, result.irr, summary["buy_all"]["irr"]])
    auc, *rates = np.mean(figures, axis=0)
    row(name, summary["period"]["first_issued"][:7], f"{auc:.3f}", *(f"{x:.2%}" for x in rates))


def return_regressor(tape):
    """How near the target is to pooled IRRs, and what each label rule does to the forecasts."""
    settled = Labels(tape, ModelSettings(target="return"), survival=False).at(date(2030, 1, 1))
    grades = tape.listings["grade"].cast(str).to_numpy()[settled.rows]
    for grade in np.unique(grades):
        pool = backtest.run("buy-all", tape, overrides={"selection.filter": f"grade = '{grade}'"})
        row(f"Grade {grade}", f"{settled.returns[grades == grade].mean():.2%}", f"{pool.irr:.2%}")

    show_returns("Returns, resolved", [tape], RETURNS | FROM_2010 | {"model.labels": "resolved"})
    synthetic = [backtest.load(tapes.synthetic(SYNTHETIC_LOANS, seed)) for seed in range(3)]
    for name, loans, clock in (
        ("Real", [tape], {"walk.start": "2010-11-01"}),
        ("Synthetic", synthetic, {"walk.start": "2016-01-01", "walk.step": "6mo"}),
    ):
        for labels in ("resolved", "seasoned"):
            show_returns(f"{name}, {labels}", loans, RETURNS | clock | {"model.labels": labels})
        show_returns(f"{name}, hazard", loans, clock)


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
    own_models(tape)
    return_regressor(tape)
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
