"""Roll rates and delinquency match a count made from the raw rows, with none of our code."""

import gzip
from collections import Counter, defaultdict
from itertools import pairwise

import pytest

import backtest
from backtest.synthetic import servicing
from backtest.tape import partitions
from tests.tape.test_fannie_mae_money import row

STATES = ["current", "30-59", "60-89", "90-119", "120+"]
ENDINGS = {1: "paid"} | dict.fromkeys((2, 3, 9, 15, 97, 98), "defaulted")
# Places count from 0. First the id and the amount lent, and then the id, the period, the balance,
# the months late and the zero-balance code.
FANNIE_MAE = {
    "legacy": [("Acquisition_2007Q3.txt", 0, 4), ("Performance_2007Q3.txt", 0, 1, 4, 10, 12)],
    "current": [("2017Q1.csv.gz", 1, 9), ("2017Q1.csv.gz", 1, 2, 11, 39, 43)],
}


def cells(folder, name, *places):
    with (gzip.open if name.endswith(".gz") else open)(folder / name, "rt") as file:
        rows = [line.split("|") for line in file]
    return [[each[at] for at in places] for each in rows if each[places[0]].isdigit()]


def fannie_histories(folder):
    """Each loan's states and balances by month. The amount lent stands for a hidden balance."""
    amounts, months = (cells(folder, *file) for file in FANNIE_MAE[folder.name])
    lent = dict(reversed(amounts))
    loans = defaultdict(list)
    for loan, period, *rest in months:
        loans[loan].append((int(period[-4:]) * 12 + int(period[:2]), *rest))
    for loan, rows in loans.items():
        history = []
        state = "current"
        previous = min(rows)[0] - 1
        for month, balance, late, code in sorted(rows):
            if month != previous + 1:  # no move is seen across a gap
                yield history
                history = []
            previous = month
            if code:
                history.append((ENDINGS.get(int(float(code)), "removed"), None))
                break
            if late.isdigit():
                state = STATES[min(int(late), 4)]
            history.append((state, float(balance or 0) or float(lent[loan])))
        yield history


def counted(histories):
    """The loans that made each move, and their balances."""
    loans = Counter()
    balances = Counter()
    for history in histories:
        for (state, balance), (later, _) in pairwise(history):
            loans[state, later] += 1
            balances[state, later] += balance
    return loans, balances


def by_move(roll_rates, name):
    moves = roll_rates.filter(roll_rates["loans"] > 0)
    return {(state, later): value for state, later, value in moves["from", "to", name].rows()}


@pytest.mark.parametrize("layout", FANNIE_MAE)
def test_roll_rates_of_real_mortgages_match_a_count_of_their_rows(layout, real):
    folder = real / "fannie-mae" / layout
    loans, balances = counted(fannie_histories(folder))
    found = backtest.inspect(folder).performance.roll_rates
    assert by_move(found, "loans") == loans
    totals = {state: sum(balances[move] for move in loans if move[0] == state) for state in STATES}
    rates = {move: balances[move] / totals[move[0]] for move in loans}
    assert by_move(found, "rate") == pytest.approx(rates, abs=5e-5)


def test_roll_rates_and_delinquency_of_a_servicing_tape_match_its_rows(monkeypatch):
    monkeypatch.setattr(partitions, "PARTITION_RUNS", 1000)
    rows = servicing.rows(300, 0, servicing.Pool(months=24, buying_months=6))
    histories = defaultdict(list)
    late = Counter()
    for each in rows.filter(rows["reportingPeriodBeginningLoanBalanceAmount"] > 0).to_dicts():
        balance = each["reportingPeriodActualEndBalanceAmount"]
        state = STATES[min(each["currentDelinquencyStatus"] // 30, 4)]
        state = {1: "paid", 4: "defaulted"}.get(each["zeroBalanceCode"], state)
        histories[each[servicing.ID]].append((state, balance))
        late[each[servicing.PERIOD][:2] + each[servicing.PERIOD][-4:], state] += balance
    loans, balances = counted(histories.values())

    found = backtest.inspect(rows, "auto-loans").performance
    assert loans["120+", "defaulted"] and loans["30-59", "current"]
    assert by_move(found.roll_rates, "loans") == loans
    assert by_move(found.roll_rates, "balance") == pytest.approx(balances, abs=0.01)
    for month, state, balance in found.delinquency["month", "state", "balance"].rows():
        assert balance == pytest.approx(late[f"{month:%m%Y}", state], abs=0.01)


def test_a_month_that_a_loan_skips_is_no_move(tmp_path):
    months = {1: 0, 2: 1, 4: 3, 5: 0}
    rows = [row(at, 120000, late) for at, late in months.items()]
    rows += [row(at, 120000, loan=2) for at in range(1, 6)]
    (tmp_path / "loans.csv").write_text("".join(rows))
    found = backtest.inspect(tmp_path / "loans.csv").performance.roll_rates
    moves = {("current", "current"): 4, ("current", "30-59"): 1, ("90-119", "current"): 1}
    assert by_move(found, "loans") == moves
