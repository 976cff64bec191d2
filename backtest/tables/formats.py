"""What a file is, going by its content."""

import io
import re
import zipfile
from collections import Counter
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import PurePath

from backtest.tables.sources import Source

START_BYTES = 1 << 16
SEPARATORS = ",;\t|"
WIDE_ROW_SEPARATORS = 5
NOT_A_ROW = re.compile(r"\s*([\w.\"-]+\s*=|\w+: |\| |# |\[)")  # settings, code and Markdown
# A file with such a name was meant as a table, so whatever else it holds is damage.
TABLE_SUFFIXES = {
    *(".csv", ".tsv", ".psv", ".parquet", ".feather", ".xlsx", ".xls"),
    *(".zip", ".gz", ".gzip", ".bz2", ".xz", ".zst"),
}


class Use(Enum):
    """What can be done with a format."""

    READ = auto()
    CONVERT = auto()  # it may hold a table, but we cannot get at it
    NONE = auto()  # it holds no table


@dataclass(frozen=True)
class Format:
    """A kind of file. `name` completes "This file is ..."."""

    name: str
    use: Use


TEXT = Format("a text table", Use.READ)
PARQUET = Format("a Parquet file", Use.READ)
FEATHER = Format("a Feather file", Use.READ)
WORKBOOK = Format("a workbook", Use.READ)
ZIP = Format("a zip archive", Use.READ)
EMPTY = Format("empty", Use.NONE)
PROSE = Format("text that is not a table", Use.NONE)
DOCUMENT = Format("an office document", Use.NONE)
UNKNOWN = Format("in a binary format that is not known here", Use.CONVERT)
OLD_OFFICE = b"\xd0\xcf\x11\xe0"
OLD_DOCUMENT_PARTS = ("WordDocument", "PowerPoint Document")
WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin"}
UTF_16_MARKS = (b"\xff\xfe", b"\xfe\xff")

SIGNATURES = {
    rb"PAR1": PARQUET,
    rb"ARROW1": FEATHER,
    rb"7z\xbc\xaf": Format("a 7z archive", Use.CONVERT),
    rb"Rar!\x1a": Format("a RAR archive", Use.CONVERT),
    rb".{257}ustar[\0 ]": Format("a tar archive", Use.CONVERT),
    rb"\x04\x22\x4d\x18": Format("packed with LZ4", Use.CONVERT),
    rb"\x80[\x02-\x05]": Format("a Python pickle", Use.CONVERT),
    rb"SQLite format 3": Format("an SQLite database", Use.CONVERT),
    rb".{8}DUCK.\0": Format("a DuckDB database", Use.CONVERT),
    rb".{4}Standard (Jet|ACE) DB": Format("an Access database", Use.CONVERT),
    rb"X\n\0\0\0|RD[XA][23]\n": Format("an R data file (rds or RData)", Use.CONVERT),
    rb"\0{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}": Format("a SAS data set", Use.CONVERT),
    rb"<stata_dta>|[\x71-\x73][\x01\x02]\x01\0": Format("a Stata data set", Use.CONVERT),
    rb"\$FL[23]@": Format("an SPSS data set", Use.CONVERT),
    rb"\x89HDF": Format("an HDF5 file", Use.CONVERT),
    rb"\x93NUMPY": Format("a NumPy array", Use.CONVERT),
    rb"Obj\x01": Format("an Avro file", Use.CONVERT),
    rb"ORC[\0-\x1f]": Format("an ORC file", Use.CONVERT),
    rb"FEA1": Format("a Feather file of version 1", Use.CONVERT),
    rb"version https://git-lfs": Format("a Git LFS pointer to a file", Use.CONVERT),
    rb"%PDF-": Format("a PDF document", Use.NONE),
    rb"\{\\rtf": DOCUMENT,
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|II\*\0|MM\0\*|RIFF.{4}WEBP": Format("an image", Use.NONE),
    rb".{2}\r\n\0\0\0\0": Format("compiled Python", Use.NONE),
}
JSON_RECORDS = (
    r'\[\s*[{\[]\s*["\d]',  # a list
    r'\{"[^\n]*\}\s*\n\s*\{"',  # an object on each line
    r'\{\s*"[^"]*":\s*\{\s*"0"',  # pandas' columns of numbered rows
    r'\{\s*"(?!cells")[^"]*":\s*\[\s*\{',  # a named list, other than a notebook's
)
TEXT_SIGNATURES = {
    "|".join(JSON_RECORDS): Format("JSON records", Use.CONVERT),
    r'\{\s*["}]': Format("JSON", Use.NONE),
    r"<\?xml.*?<Workbook": Format("an XML spreadsheet", Use.CONVERT),
    r"<\?xml|<svg": Format("XML", Use.NONE),
    r"(?i:<!doctype html|<html)": Format("a web page (HTML)", Use.NONE),
}


def format_of(source: Source) -> Format:
    """The format of what is left once any gzip, bzip2, xz or zstd packing is taken off."""
    with source.opened() as (stream, _):
        start = stream.read(START_BYTES)
    if start.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return _zipped_format(source)
    if start.startswith(OLD_OFFICE):
        content = source.content()
        is_document = any(part.encode("utf-16-le") in content for part in OLD_DOCUMENT_PARTS)
        return DOCUMENT if is_document else WORKBOOK
    for signature, found in SIGNATURES.items():
        if re.match(signature, start, re.DOTALL):
            return found
    if start.startswith(UTF_16_MARKS):
        start = start[2:].replace(b"\0", b"")
    if b"\0" in start.partition(b"\n")[0]:
        return UNKNOWN
    # Only the punctuation matters here, and it is the same in every encoding.
    return _text_format(start.removeprefix(b"\xef\xbb\xbf").decode("latin-1").lstrip())


def should_be_a_table(source: Source, found: Format) -> bool:
    """Whether its name promises a table. A `.txt` file may also be prose, but nothing else."""
    suffix = PurePath(source.member or source.path).suffix.lower()
    return suffix in TABLE_SUFFIXES or (suffix == ".txt" and found != PROSE)


def _zipped_format(source: Source) -> Format:
    with zipfile.ZipFile(source.path if source.is_plain else io.BytesIO(source.content())) as book:
        names = set(book.namelist())
        if min((member.header_offset for member in book.infolist()), default=0) > 0:
            raise zipfile.BadZipFile("only the index of an archive inside it is left")
        if {"mimetype", "content.xml"} <= names:
            with book.open("mimetype") as kind:
                return WORKBOOK if b"spreadsheet" in kind.read(START_BYTES) else DOCUMENT
    if names & WORKBOOK_PARTS:
        return WORKBOOK
    if "[Content_Types].xml" in names:
        return DOCUMENT
    if "Index/Document.iwa" in names:
        return Format("an Apple Numbers or Pages file", Use.CONVERT)
    return ZIP if source.is_plain else Format("an archive inside an archive", Use.CONVERT)


def _text_format(start: str) -> Format:
    if not start:
        return EMPTY
    for signature, found in TEXT_SIGNATURES.items():
        if re.match(signature, start, re.DOTALL):
            return found
    lines = [line for line in start.replace("\r", "\n").split("\n") if line.strip()]
    spaced_as_r_does = re.match(r'"[^"\n]+" "', start)
    likeliest_first = sorted(SEPARATORS, key=lines[-1].count, reverse=True) if lines else []
    tabular = any(_is_split_by(mark, lines) for mark in likeliest_first)
    return TEXT if tabular or spaced_as_r_does else PROSE


def _is_split_by(mark: str, lines: list[str]) -> bool:
    """Whether most lines have as many marks as each other, or any is a long run of fields."""
    rows = [line.rstrip(f"{mark} ") for line in lines if not NOT_A_ROW.match(line)]
    tight = re.compile(rf'{re.escape(mark)}(?!\d{{3}}\b)[\w"]')
    for row in rows:
        if len(tight.findall(row)) >= max(WIDE_ROW_SEPARATORS, row.count(" ") / 2):
            return True
    counts = Counter(row.count(mark) for row in rows if mark in row)
    return max(counts.values(), default=0) > max(1, len(lines) // 2)
