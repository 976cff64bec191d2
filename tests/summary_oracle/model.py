"""How the frozen forecasts did, on the valued loans on offer."""

from statistics import fmean

from tests.summary_oracle import ranking
from tests.summary_oracle.loans import grouped
from tests.summary_oracle.months import irr
from tests.summary_oracle.notes import Note, net_flows

LEAST_SEASONING = 0.25  # for a lifetime figure
TOP_FEATURES = 12
SUB_GRADES = [grade + step for grade in "ABCDEFG" for step in "12345"]


def model(run, on_offer, seasoning, shuffled_picks):
    loans = [each.loan for each in on_offer]
    resolved = {loan: 1 for loan in loans if not loan.is_open}
    seasoned = {loan: seasoning[loan] for loan in loans}
    forecasts = run.forecasts
    by_risk = _tenths(on_offer, lambda loan: forecasts[loan.id]["p_default"])
    by_merit = _tenths(on_offer, lambda loan: -forecasts[loan.id]["expected_return"])

    def outturn(*groups):
        return _outturn([each for group in groups for each in group], forecasts, seasoning)

    vintages = grouped(on_offer, lambda each: each.loan.vintage)
    figures = _metrics(on_offer, forecasts, seasoning) | _overall(resolved, forecasts)
    figures["age_adjusted"] |= _overall(seasoned, forecasts)
    return figures | {
        "by_vintage": [
            {"label": label, **_metrics(own, forecasts, seasoning), **outturn(own)}
            for label, own in vintages.items()
        ],
        "by_decile": [{"label": str(at + 1), **outturn(by_risk[at])} for at in range(10)],
        "by_fifth": [outturn(*by_merit[at : at + 2]) for at in range(0, 10, 2)],
        "by_share_bought": [{"share": at / 10, **outturn(*by_merit[:at])} for at in range(1, 11)],
        "importance": [_importance(fit) for fit in run.fits],
        "params": run.fits[-1]["params"],
        "shuffled": {
            "auc": ranking.auc(_cases(resolved, run.shuffled_forecasts)),
            "age_adjusted_auc": ranking.auc(_cases(seasoned, run.shuffled_forecasts)),
            "irr": irr(net_flows(shuffled_picks)),
        },
    }


def _cases(weights, forecasts):
    cases = []
    for loan, weight in weights.items():
        forecast = forecasts[loan.id]
        score = forecast["p_default"]
        flagged = forecast["predicted_default"] == 1
        cases.append(ranking.Case(loan.issued, score, flagged, loan.defaulted, weight))
    return cases


def _lenders_cases(weights):
    cases = []
    for loan, weight in weights.items():
        score = SUB_GRADES.index(loan.row["sub_grade"])
        cases.append(ranking.Case(loan.issued, score, False, loan.defaulted, weight))
    return cases


def _overall(weights, forecasts):
    cases = _cases(weights, forecasts)
    return {
        "roc": ranking.roc(cases),
        "lender_roc": ranking.roc(_lenders_cases(weights)),
        "auc_within_month": ranking.auc_within_month(cases),
    }


def _metrics(valued, forecasts, seasoning):
    resolved = {each.loan: 1 for each in valued if not each.loan.is_open}
    seasoned = {each.loan: seasoning[each.loan] for each in valued}
    return {
        **_measures(resolved, forecasts),
        "scored_loans": len(valued),
        "resolved_loans": len(resolved),
        "open_loans": sum(each.loan.is_open for each in valued),
        "age_adjusted": {"seasoning": fmean(seasoned.values()), **_measures(seasoned, forecasts)},
    }


def _measures(weights, forecasts):
    cases = _cases(weights, forecasts)
    lifetime = dict.fromkeys(("brier", "mean_p_default", "default_rate"))
    if cases and fmean(weights.values()) >= LEAST_SEASONING:
        whole_lives = sum(weights.values())
        lifetime = {
            "brier": sum(map(_squared_error, cases)) / whole_lives,
            "mean_p_default": sum(case.weight * case.score for case in cases) / whole_lives,
            "default_rate": sum(case.defaulted for case in cases) / whole_lives,
        }
    return {
        "auc": ranking.auc(cases),
        "lender_auc": ranking.auc(_lenders_cases(weights)),
        "ks": ranking.ks(cases),
        **lifetime,
        **ranking.confusion(cases),
    }


def _squared_error(case):
    """Of a loan's weight, a default takes a whole life. The rest counts as good."""
    as_default = 1 if case.defaulted else 0
    return as_default * (1 - case.score) ** 2 + (case.weight - as_default) * case.score**2


def _tenths(on_offer, key):
    """Each loan goes to the tenth of its own batch that its middle falls in, lowest keys first."""
    tenths = [[] for _ in range(10)]
    for batch in grouped(on_offer, lambda each: each.loan.issued).values():
        for place, each in enumerate(sorted(batch, key=lambda each: key(each.loan))):
            tenths[int(10 * (place + 0.5) / len(batch))].append(each)
    return tenths


def _outturn(valued, forecasts, seasoning):
    loans = [each.loan for each in valued]
    chances = {loan: forecasts[loan.id]["p_default"] for loan in loans}
    return {
        "loans": len(loans),
        "predicted_defaults": fmean(chances.values()),
        "predicted_defaults_so_far": fmean(chances[loan] * seasoning[loan] for loan in loans),
        "realised_defaults": fmean(loan.defaulted for loan in loans),
        "projected_defaults": fmean(each.p_default for each in valued),
        "expected_return": fmean(forecasts[loan.id]["expected_return"] for loan in loans),
        "irr": irr(net_flows(map(Note, valued))),
    }


def _importance(fit):
    largest_first = sorted(fit["importance"].items(), key=lambda item: -item[1])
    return {"as_of": fit["start"], "shares": dict(largest_first[:TOP_FEATURES])}
