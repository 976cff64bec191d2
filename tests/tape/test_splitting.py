"""The quick way to a few fields of many gives what `str.split` gives, or declines."""

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from backtest.tables import splitting

WORDS = pa.dictionary(pa.int32(), pa.string())
FIELDS = st.sampled_from(["", "", "7", "00", "é", " x ", "a\0", "12345678", "123456789", "w" * 70])


@st.composite
def rows(draw):
    """Runs of like rows, as a loan's months are."""
    width = draw(st.integers(8, 12))
    row = st.lists(FIELDS, min_size=width, max_size=width)
    runs = draw(st.lists(st.tuples(row, st.integers(1, 3)), min_size=1, max_size=4))
    return [row for row, count in runs for _ in range(count)]


def split(text, width, kind):
    names = [str(at) for at in range(width)]
    return splitting.split(text.encode(), "|", names, dict.fromkeys(names, kind))


@settings(max_examples=60, derandomize=True, deadline=None)
@given(rows(), st.sampled_from(["\n", "\r\n"]), st.sampled_from([pa.string(), WORDS]))
def test_each_field_is_as_str_split_finds_it(rows, line_end, kind):
    rows = [["first" * 10, *row] for row in rows]
    lines = ["|".join(row) + line_end for row in rows]
    table, starts = split("".join(lines), len(rows[0]), kind)
    assert [list(row.values()) for row in table.to_pylist()] == [
        [field or None for field in row] for row in rows
    ]
    assert list(starts) == [len("".join(lines[:at]).encode()) for at in range(len(lines))]


def test_numbers_are_read_whether_short_or_long():
    table, _ = split("4.375|91004.77|123456.78\n4.375||-0.5\n", 3, pa.float64())
    assert table.to_pydict() == {"0": [4.375] * 2, "1": [91004.77, None], "2": [123456.78, -0.5]}
    with pytest.raises(pa.ArrowInvalid):
        split("4.375|NULL|123456.78\n", 3, pa.float64())


@pytest.mark.parametrize(
    "odd",
    [
        "aaaa|bbbbbbbbb\n",
        "aaaa|bbbb|cc|c\n",
        "aaaa|bbbbbbbbb\naaaa|bbbb|cc|c\n",
        "aaaa|bbbb|cccc|\n",
        "\n",
        'aaaa|"b|bb"\n',
        "aaaa|bb\rb|cccc\n",
    ],
)
def test_a_line_that_is_not_plainly_a_row_is_left_to_the_full_parser(odd):
    usual = "aaaa|bbbb|cccc\n" * 5
    assert split(usual * 2, 3, pa.string())
    assert split(usual + odd + usual, 3, pa.string()) is None
