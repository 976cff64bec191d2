"""From a file's bytes to UTF-8, with every letter kept."""

import re
from contextlib import suppress

UTF_8 = "utf_8"
UTF_16 = "utf_16"
WINDOWS = "cp1252"
ENCODINGS = [UTF_8, UTF_16, WINDOWS]  # text that is valid in two is in the earlier
ANY_CHAOS = 9  # the library's limit on how unlike prose the text may be: tables are very unlike it
# UTF-8's accents, signs and byte order mark. Windows-1252 would read é as Ã©.
PLAINLY_UTF_8 = re.compile(
    rb"\xc2[\xa0-\xbf]|[\xc3-\xc5][\x80-\xbf]|\xe2[\x80\x82][\x80-\xbf]|\xef\xbb\xbf"
)


def encoding_of(content: bytes) -> str:
    """The encoding of bytes that are not all ASCII. UTF-8 if none fits, to fail where it must."""
    with suppress(UnicodeDecodeError):
        content.decode(UTF_8)
        return UTF_8
    import charset_normalizer  # slow to import, and seldom needed

    matches = charset_normalizer.from_bytes(
        content, threshold=ANY_CHAOS, cp_isolation=ENCODINGS, preemptive_behaviour=False
    )
    possible = {name for match in matches for name in match.could_be_from_charset}
    return next((name for name in ENCODINGS if name in possible), UTF_8)


def as_utf8(content: bytes, encoding: str) -> bytes:
    """Raises UnicodeDecodeError at the first byte that is not of the encoding."""
    if encoding == WINDOWS and PLAINLY_UTF_8.search(content):
        encoding = UTF_8
    text = content.decode(encoding)
    return content if encoding == UTF_8 else text.encode()
