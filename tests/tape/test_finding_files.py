"""A file is known by its content, and each one that is passed over is named."""

import bz2
import gzip
import io
import lzma
import pickle
import zipfile
from pathlib import Path

import polars as pl
import pyarrow as pa
import pytest

import backtest
from backtest.errors import DataError
from backtest.tables import find, find_named, one_table
from tests import tapes

ROWS = pl.DataFrame({"id": [f"L{at}" for at in range(50)], "amount": range(100, 150)})
CSV = ROWS.write_csv().encode()
KINDS = {"id": pl.String, "amount": pl.Float64}


def written(write):
    buffer = io.BytesIO()
    write(buffer)
    return buffer.getvalue()


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


FORMS = {
    "plain": lambda: CSV,
    "gzip": lambda: gzip.compress(CSV),
    "bzip2": lambda: bz2.compress(CSV),
    "xz": lambda: lzma.compress(CSV),
    "zstd": lambda: pa.compress(CSV, "zstd", asbytes=True),
    "zip": lambda: zipped({"a": CSV}),
    "gzip in a zip": lambda: zipped({"a.gz": gzip.compress(CSV)}),
    "parquet": lambda: written(ROWS.write_parquet),
    "feather": lambda: written(ROWS.write_ipc),
    "workbook": lambda: written(ROWS.write_excel),
    "workbook in a zip": lambda: zipped({"a.xlsx": written(ROWS.write_excel)}),
}


def read(path):
    table = one_table(path)
    return table.read(table.header(KINDS), KINDS).frame


@pytest.mark.parametrize("name", ["loans", "loans.csv", "loans.gzip"])
@pytest.mark.parametrize("form", FORMS)
def test_a_table_is_read_whatever_it_is_called(form, name, tmp_path):
    (tmp_path / name).write_bytes(FORMS[form]())
    assert read(tmp_path)["amount"].to_list() == list(range(100, 150))


@pytest.mark.parametrize("form", list(FORMS)[1:])
def test_a_file_cut_short_is_refused(form, tmp_path):
    (tmp_path / "loans").write_bytes(FORMS[form]()[:-20])
    with pytest.raises(DataError, match="cut short"):
        read(tmp_path)


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (b"7z\xbc\xaf\x27\x1c\0\4", "7z"),
        (gzip.compress(b"X\n\0\0\0\3", mtime=0), "R data"),
        (pickle.dumps([1]), "pickle"),
        (ROWS.write_json().encode(), "JSON"),
        (ROWS.write_ndjson().encode(), "JSON"),
        (b"\0" * 100, "binary"),
    ],
)
def test_a_format_that_may_hold_loans_is_refused_by_name(content, name, tmp_path):
    (tmp_path / "loans.csv").write_bytes(CSV)
    (tmp_path / "more").write_bytes(content)
    with pytest.raises(DataError, match=f"more is .*{name}"):
        find([tmp_path])


@pytest.mark.parametrize("name", ["more.csv", "more.txt", "more.gz"])
@pytest.mark.parametrize("content", [b"", b"<html>Please log in</html>"])
def test_a_failed_download_in_a_folder_is_refused(name, content, tmp_path):
    (tmp_path / "loans.csv").write_bytes(CSV)
    (tmp_path / name).write_bytes(content)
    with pytest.raises(DataError, match=f"{name} is (empty|a web page)"):
        find([tmp_path])


def test_what_is_passed_over_is_named(tmp_path):
    others = {
        "README.txt": b"Loans, as of May.\n\n| a | b |\n|---|---|\n| 1,000,000 | 2,000,000,000 |\n",
        "map.toml": b'[data]\nfeatures = ["a","b","c","d","e","f"]\nmore = [\n"a",\n"b",\n]\n',
        "guide.pdf": b"%PDF-1.7\n",
        "meta.json": b'{"title": "Loans"}',
    }
    for name, content in {**others, ".hidden.csv": CSV, "~$loans.xlsx": b"\0"}.items():
        (tmp_path / name).write_bytes(content)
    (tmp_path / "all.zip").write_bytes(zipped({"a.csv": CSV, "logo": b"\x89PNG\r\n"}))
    (tmp_path / "2020/ledger-export").mkdir(parents=True)
    (tmp_path / "2020/loans.csv").write_bytes(CSV)
    found = find_named([tmp_path])
    assert found.files == [tmp_path / "2020/loans.csv", tmp_path / "all.zip"]
    assert [Path(phrase).name for phrase in found.passed_over] == [
        "README.txt is text that is not a table",
        "all.zip:logo is an image",
        "guide.pdf is a PDF document",
        "map.toml is text that is not a table",
        "meta.json is JSON",
    ]


def test_our_own_files_are_skipped_quietly(tmp_path):
    loans = tmp_path / "loans.csv"
    tapes.synthetic(4000).gather_every(50).write_csv(loans)
    backtest.run("buy-all", loans, tmp_path / "run")
    backtest.inspect(loans, out=tmp_path / "look")
    ROWS.write_parquet(tmp_path / "run/loans.parquet")
    found = find_named([tmp_path])
    assert found.files == [loans, tmp_path / "run/loans.parquet"]
    assert not found.passed_over
