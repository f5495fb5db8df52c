"""The tokenizer of hard negatives and text fingerprints. It uses only Arrow, which the base install has."""

import pyarrow as pa
import pyarrow.compute as pc

_NON_ALPHANUMERIC = r"[^\pL\pN]+"


def normalize_texts(texts: pa.Array) -> pa.Array:
    """Return `texts` in lower case, as runs of letters and digits joined by single spaces."""
    return pc.utf8_trim(pc.replace_substring_regex(pc.utf8_lower(texts), _NON_ALPHANUMERIC, " "), " ")


def split_tokens(normalized_texts: pa.Array) -> pa.ListArray:
    """Return the tokens of each result of `normalize_texts`. An empty text has one empty token."""
    return pc.split_pattern(normalized_texts, " ")
