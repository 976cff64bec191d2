"""Length, spelling and readability of a borrower's description."""

import html

import polars as pl

STAMP = r"(?i)(borrower|\d+) added on \d\d/\d\d/\d\d\s*(>|&gt;)"
TAG = r"</?[A-Za-z][^<>]*>"
WORD = r"\p{L}+(?:'\p{L}+)*"
SENTENCE = r"\p{L}(?:[^.!?]|[.!?]+\d)*"  # the point in 12.5 ends nothing
NAMES = ("text_length", "spelling_errors", "flesch_reading_ease", "smog")
LONG_WORD_SYLLABLES = 3


def cleaned(descriptions: pl.Series) -> pl.Series:
    """The borrower's own words, without the platform's stamps and HTML. Null if none remain."""
    text = descriptions.str.replace_all(STAMP, " ").str.replace_all(TAG, " ")
    escaped = text.str.contains("&", literal=True).arg_true()
    text = text.scatter(
        escaped, pl.Series(map(html.unescape, text.gather(escaped)), dtype=pl.String)
    )
    text = text.str.normalize("NFC").str.replace_all("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    return text.str.replace_all(r"\s{2,}|[^\S ]", " ").str.strip_chars().replace("", None)


def syllables(word: pl.Expr) -> pl.Expr:
    """Groups of vowels in a lower-case word, less silent endings, plus vowels said apart."""
    groups = word.str.count_matches("[aeiouy]+")
    silent = word.str.contains(
        r"[^aeiouy](e|e's|ely|eful|ements?|eless)$|[^aeiouytd]ed$|[^aeiouyscgxzh]es$"
    )
    sounded = word.str.contains(r"[^aeiouyl]le[sd]?$")
    apart = word.str.count_matches(r"[^cts]ia|[^cgtsxnl]io|[^qg]ua|[aeiouy]ing$|iet|[dr]ea$")
    return (groups.cast(pl.Int32) - (silent & ~sounded).cast(pl.Int32) + apart.cast(pl.Int32)).clip(
        1
    )


def measures(descriptions: pl.Series) -> pl.DataFrame:
    """A row of NAMES for each description.

    Flesch reading ease = 206.835 - 1.015 words/sentences - 84.6 syllables/words.
    SMOG = 1.043 sqrt(30 x words of three syllables or more / sentences) + 3.1291.
    """
    from spellchecker import SpellChecker

    texts = pl.DataFrame({"text": descriptions}).with_row_index("row").drop_nulls()
    texts = texts.with_columns(text=cleaned(texts["text"])).drop_nulls()
    words = texts.select("row", word=pl.col("text").str.to_lowercase().str.extract_all(WORD))
    words = words.explode("word").drop_nulls()
    dictionary = SpellChecker().word_frequency.dictionary
    vocabulary = words.select(pl.col("word").unique())
    unknown = [
        word.removesuffix("'s") not in dictionary and word not in dictionary
        for word in vocabulary["word"]
    ]
    vocabulary = vocabulary.with_columns(
        syllables=syllables(pl.col("word")), unknown=pl.Series(unknown, dtype=pl.Boolean)
    )
    counts = (
        words.join(vocabulary, "word")
        .group_by("row")
        .agg(
            pl.col("syllables", "unknown").sum(),
            words=pl.len(),
            long=(pl.col("syllables") >= LONG_WORD_SYLLABLES).sum(),
        )
    )
    sentences = pl.col("text").str.count_matches(SENTENCE)
    count = pl.col("words")
    # The coefficients are those that Flesch (1948) and McLaughlin (1969) published.
    found = texts.join(counts, "row", "left").select(
        "row",
        text_length=pl.col("text").str.len_chars(),
        spelling_errors=pl.col("unknown").fill_null(0),
        flesch_reading_ease=206.835
        - 1.015 * count / sentences
        - 84.6 * pl.col("syllables") / count,
        smog=1.043 * (30 * pl.col("long") / sentences).sqrt() + 3.1291,
    )
    rows = pl.DataFrame({"row": pl.int_range(len(descriptions), dtype=pl.UInt32, eager=True)})
    return rows.join(found, "row", "left", maintain_order="left").select(
        pl.col(NAMES).cast(pl.Float32)
    )
