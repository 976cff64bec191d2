from dataclasses import replace
from fractions import Fraction

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import backtest
from backtest.errors import ConfigError, LookAheadError
from backtest.features import sql
from backtest.features.sql.categories import key
from backtest.features.sql.numbers import widened
from tests.tapes import frame, loan

COLUMNS = {
    "term": [36, 60, 36],
    "revol_util": [10.2, 60.2, 60.3],
    "annual_inc": [1234567.89, 300000, 123456.78],
    "earliest_cr_line": ["Jan-2018", "Jan-2008", None],
    "emp_length": ["< 1 year", "10+ years", "5 years"],
    "purpose": ["small_business", "credit_card", "car"],
    "grade": ["A", "B", "C"],
    "sub_grade": ["A5", "B1", "C1"],
    "addr_state": ["NV", "OH", "NV"],
    "title": ["Debt", "debt", "it's"],
}
ROWS = frame(
    *(
        loan(at, "Jan-2019", "Current", **{name: cells[at] for name, cells in COLUMNS.items()})
        for at in range(3)
    )
)


@pytest.fixture(scope="module")
def three():
    return backtest.inspect(ROWS).tape


def values(text, tape, **columns):
    tape = replace(tape, listings=tape.listings.with_columns(**columns))
    return sql.evaluate(text, "selection.filter", tape, check_values=True).cells.to_list()


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("term * 1000 > 40000", [1]),
        ("term * 1000000 * 1000000 * 1000000 > 4e19", [1]),
        ("POWER(term, 20) > 1e35", [1]),
        ("term / 24 = 1.5", [0, 2]),
        ("LENGTH(title) - 5 < 0", [0, 1, 2]),
        ("revol_util BETWEEN 10.2 AND 60.2", [0, 1]),
        ("revol_util NOT BETWEEN 10.3 AND 60.2", [0, 2]),
        ("revol_util IN (10.2, 60.3, 7)", [0, 2]),
        ("revol_util * 100 = 1020", [0]),
        ("FLOOR(revol_util * 100) = 1020", [0]),
        ("revol_util / 100 <= 0.602", [0, 1]),
        ("COALESCE(revol_util, 0) - 10.1 = 0.1", [0]),
        ("annual_inc = 1234567.89", [0]),
        ("annual_inc - 123456.77 = 0.01", [2]),
        ("annual_inc > 299999.99", [0, 1]),
        ("issued - earliest_cr_line > 3650", [1]),
        ("issued - earliest_cr_line = 365", [0]),
        ("issued - earliest_cr_line > INTERVAL '3650 days'", [1]),
        ("earliest_cr_line + 365 = issued", [0]),
        ("issued - 31 = '2018-12-01'", [0, 1, 2]),
        ("earliest_cr_line + INTERVAL '1 year' = issued", [0]),
        ("COALESCE(earliest_cr_line, '2000-01-01') < DATE '2010-01-01'", [1, 2]),
        ("emp_length >= '5 years'", [1, 2]),
        ("'2 Years' > emp_length", [0]),
        ("emp_length BETWEEN '1 year' AND '9 years'", [2]),
        ("NULLIF(emp_length, '5 years') >= '5 years'", [1]),
        ("COALESCE(NULLIF(emp_length, '5 years'), 'none') < '1 year'", [0, 2]),
        ("GREATEST(emp_length, '6 years') = '6 years'", [0, 2]),
        ("emp_length = '1 year'", []),
        ("grade <= 'b'", [0, 1]),
        ("sub_grade < 'C'", [0, 1]),
        ("grade = 'G' OR addr_state = 'ND'", []),
        ("purpose NOT IN ('small business')", [1, 2]),
        ("UPPER(purpose) != 'Credit-Card'", [0, 2]),
        ("CASE purpose WHEN 'Small Business' THEN 1 WHEN 'CAR' THEN 2 END = 2", [2]),
        ("purpose LIKE 'Small B%'", [0]),
        ("purpose NOT LIKE 'c_r'", [0, 1]),
        ("title = 'Debt' OR title = 'it''s'", [0, 2]),
        ("title ILIKE 'DEBT' AND title ~ '^d'", [1]),
        ("NOT term = 36 AND grade = 'B' OR grade = 'A' -- a remark", [0, 1]),
        ("-term + 2 * 3 % 4 = -34", [0, 2]),
        ("term::text || grade = '36A'", [0]),
        ("EXTRACT(YEAR FROM earliest_cr_line) IS DISTINCT FROM 2018", [1, 2]),
        ("SUBSTRING(title FROM 1 FOR term - 35) = 'D'", [0]),
        ("term NOT IN (36, NULL) IS NULL", [1]),
        ("\"Revol Util\" > 60.2 AND id = '2'", [2]),
        ("1 = 1", [0, 1, 2]),
    ],
)
def test_sql_means_what_it_says(text, rows, three):
    assert [at for at, passes in enumerate(values(text, three)) if passes] == rows


@pytest.mark.parametrize("kind", [pl.Int8, pl.UInt8, pl.UInt32])
def test_small_integers_do_not_wrap(kind, three):
    assert values("(x - 2) * 200", three, x=pl.Series([0, 1, 100], dtype=kind)) == [
        -400,
        -200,
        19600,
    ]


@given(cents=st.lists(st.integers(-999_999, 999_999), min_size=3, max_size=3))
def test_arithmetic_on_decimals_is_that_of_fractions(cents, three):
    x, y, z = (Fraction(each, 100) for each in cents)
    stored = pl.Series([float(x)] * 3, dtype=pl.Float32)
    text = f"(x - {float(y)}) * 3 + {float(z)}"
    assert values(text, three, x=stored)[0] == float((x - y) * 3 + z)


@pytest.mark.parametrize(
    "spellings",
    [
        ("North", "NORTH", " north."),
        ("self-employed", "Self Employed", "self_employed"),
        ("$1-24,999", "$1 - 24999"),
        ("< 1 year", "<1 Year"),
    ],
)
def test_spellings_of_one_value_match(spellings):
    assert len(set(map(key, spellings))) == 1


def test_values_that_differ_in_meaning_do_not_match():
    different = ["A", "A+", "A-", "A*", "1 year", "< 1 year", "> 1 year", "<= 1 year", "1+ year"]
    different += ["12", "1-2", "1.2", "1/2", "-12", ".12", "A- prime", "A prime", "?", "."]
    assert len(set(map(key, different))) == len(different)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("purpose NOT IN ('car', 'smal biz')", "'smal biz'.* values are 'small_business'"),
        ("LOWER(purpose) <> 'boat'", "'boat', which no loan has as its purpose"),
        ("purpose NOT LIKE 'boat%'", "no loan has"),
        ("grade = 'Z'", "no loan has"),
        ("emp_length > '5'", "no place in its order: '< 1 year'"),
        ("issued > 2010-01-01", "compares a date with a number"),
        ("NULLIF(" * 22 + "term" + ", 1)" * 22, "limit, 20 levels"),
        ("CASE WHEN " * 22 + "TRUE" + " THEN TRUE END" * 22, "limit, 20 levels"),
        ("(" * 2000 + "1" + ")" * 2000, "limit, 20 levels"),
        ("NOT " * 1000 + "TRUE", "limit, 20 levels"),
        ("+".join(["1"] * 2490), "limit, 1,000"),
        ("REPLACE(" * 20 + "'a'" + ", 'a', 'aaaaaaaaaa')" * 20, "limit, 100,000 bytes"),
    ],
    ids=lambda text: text[:30],
)
def test_a_mistake_is_named(text, reason, three):
    with pytest.raises(ConfigError, match=reason):
        values(text, three)


def test_large_sql_within_the_limits_is_evaluated(three):
    nested = "NULLIF(" * 20 + "term" + ", 60)" * 20
    listed = f"term IN ({','.join(map(str, range(50, 1000)))})"
    assert values(nested, three) == [36, None, 36]
    assert values(listed, three) == [False, True, False]


def test_verification_is_known_only_after_listing(three):
    with pytest.raises(LookAheadError, match="known only after listing"):
        values("verification_status = 'Verified'", three)


def test_a_feature_keeps_its_categorys_order():
    settings = {"features.sql.job": "emp_length", "selection.filter": "job > '5 years'"}
    assert backtest.run("buy-all", ROWS, overrides=settings).positions["loan_id"].to_list() == ["1"]


def test_a_feature_that_names_a_value_no_loan_has_is_refused():
    with pytest.raises(ConfigError, match=r"features.sql.firm .* 'busyness'"):
        backtest.run("buy-all", ROWS, overrides={"features.sql.firm": "purpose = 'busyness'"})


def test_a_value_need_only_be_somewhere_on_the_whole_tape(tmp_path):
    months = ["Jan-2019", "Feb-2019", "Mar-2019", "Apr-2019"]
    early = [loan(at, months[at % 4], "Current", purpose="car") for at in range(120)]
    rows = frame(*early, loan(999, "Jun-2019", "Current", purpose="wedding"))
    settings = {"selection.filter": "purpose <> 'Wedding'", "features.sql.x": "purpose = 'wedding'"}
    cut = backtest.run("buy-all", rows, tmp_path, overrides=settings | {"data.as_of": "2019-05-01"})
    assert len(cut.positions) == 120
    assert backtest.audit("buy-all", rows, overrides=settings).passed
    assert backtest.score(tmp_path, rows.head(2)).table["picked"].all()


MAPPING = {
    "columns": {
        "id": "Ref",
        "issued": "Made",
        "amount": "Lent",
        "rate": "Coupon",
        "rate_unit": "percent",
        "term": "Months",
        "status": "Standing",
        "paid": "Cash",
        "last_payment": "Last",
        "categories": ["Region"],
    },
    "statuses": {"open": ["live"]},
    "snapshot": "2019-02-15",
}
MAPPED = pl.DataFrame(
    {
        "Ref": ["a", "b", "c", "d"],
        "Made": "2019-02-04",
        "Lent": [1000, 2000, 3000, 4000],
        "Coupon": [7.3, 8.1, 14.35, 5.0],
        "Months": [12, 24, 36, 36],
        "Standing": "live",
        "Cash": 0,
        "Last": pl.Series([None] * 4, dtype=pl.String),
        "Region": ["North-East", "NORTH EAST", "north_east", "South"],
    }
)


@pytest.mark.parametrize(
    ("selection", "picked"),
    [
        ({"filter": "region = 'North East'"}, "abc"),
        ({"filter": "region LIKE 'north e%'"}, "abc"),
        ({"filter": "Coupon IN (7.3, 14.35) AND Months > 12 AND Lent < 4000"}, "c"),
        ({"rank": "Coupon", "caps": {"Region": 0.5}}, "cd"),
    ],
)
def test_a_mapped_file_is_selected_from_in_its_own_words(selection, picked):
    result = backtest.run("buy-all", MAPPED, overrides={"data": MAPPING, "selection": selection})
    assert "".join(result.positions["loan_id"]) == picked


def test_a_mapped_files_own_names_exclude_features():
    settings = {"data": MAPPING, "features.exclude": ["Coupon", "Months", "Cash", "Ref"]}
    assert backtest.inspect(MAPPED, overrides=settings).tape.layout.features == ("amount", "region")


@pytest.mark.parametrize(
    ("selection", "picked"),
    [({"filter": "rating <= 'A'"}, "ab"), ({"rank": "rating ASC", "count": 1}, "b")],
)
def test_a_mapped_rating_compares_from_the_safest(selection, picked):
    loans = MAPPED.with_columns(Rating=pl.Series(["A", "AA", "HR", "B"]))
    settings = {"data": MAPPING, "data.columns.risk_band": "Rating", "selection": selection}
    assert (
        "".join(backtest.run("buy-all", loans, overrides=settings).positions["loan_id"]) == picked
    )


def test_a_later_grade_changes_no_earlier_pick_and_no_features_codes():
    ratings = pl.Series(["A", "AA", "B", "Unrated"])
    made = pl.Series(["2019-02-04"] * 3 + ["2019-02-11"])
    loans = MAPPED.with_columns(Rating=ratings, Made=made)
    settings = {"data": MAPPING, "data.columns.risk_band": "Rating"}
    safest = {"selection": {"rank": "rating ASC", "count": 1}}
    for offered in (loans.head(3), loans):
        result = backtest.run("buy-all", offered, overrides=settings | safest)
        assert result.positions["loan_id"][0] == "b"
        copied = backtest.inspect(offered, overrides=settings | {"features.sql.copy": "rating"})
        assert "copy" not in copied.tape.layout.orders


@given(st.lists(st.floats(width=32, allow_nan=False) | st.decimals(-(10**8), 10**8, places=2)))
def test_a_narrow_number_is_widened_to_the_decimal_that_it_prints_as(numbers):
    stored = np.array(numbers, np.float32)
    assert widened(pl.Series(stored)).to_list() == [float(str(each)) for each in stored]
