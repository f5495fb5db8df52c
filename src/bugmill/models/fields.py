"""The fields of an inverted index over reports. A field's extractor returns summary and description terms."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache

import pyarrow as pa

from bugmill.common import progress
from bugmill.index.documents import DocumentBatch, FieldTerms, encode_documents
from bugmill.models.rows import ReportAtCreation, convert_report_rows
from bugmill.text import analyzers
from bugmill.text.stack_traces import find_frame_functions, remove_frames

FieldExtractor = Callable[[ReportAtCreation], FieldTerms]
Fields = Mapping[str, FieldExtractor]
"""Extractors by field name. A field's number is its index in the mapping; see `order_fields`."""

MAX_SUMMARY_CHARACTERS = 500
MAX_DESCRIPTION_CHARACTERS = 8000
"""A longer description is nearly always a pasted log."""

_MAX_STACK_TRACE_CHARACTERS = 32_000
_TOP_FRAME_COUNT = 3
_CHARACTER_NGRAM_LENGTH = 4
_REPORT_BATCH_SIZE = 2048
_VALUE_PART_PATTERNS = {"components": re.compile(r"\w+"), "versions": re.compile(r"(?<![\d.])\d+\.\d+")}


def order_fields(fields_by_number: Mapping[int, tuple[str, FieldExtractor]]) -> Fields:
    """Return the named extractors in order of their numbers, which must run from 0 without a gap.

    Stored term hashes and weights depend on the numbers, so a field keeps its number in every release.
    """
    return dict(fields_by_number[number] for number in range(len(fields_by_number)))


def encode_reports(fields: Fields, reports: Sequence[ReportAtCreation]) -> DocumentBatch:
    return encode_documents(list(fields.values()), reports)


def iterate_report_batches(reports: pa.Table, title: str) -> Iterator[list[ReportAtCreation]]:
    """Yield the rows of `reports` in batches that bound memory, with a progress bar called `title`."""
    with progress.track_step(title, len(reports)) as step:
        for start in range(0, len(reports), _REPORT_BATCH_SIZE):
            batch = convert_report_rows(reports.slice(start, _REPORT_BATCH_SIZE))
            yield batch
            step.advance(len(batch))


def truncate_texts(report: ReportAtCreation) -> tuple[str, str]:
    """Return the parts of the summary and the description that the rankers read."""
    return report.summary[:MAX_SUMMARY_CHARACTERS], report.description[:MAX_DESCRIPTION_CHARACTERS]


def extract_english_words(report: ReportAtCreation) -> FieldTerms:
    """Return stemmed words, without splitting identifiers. The baselines use these."""
    return analyzers.analyze_english(report.summary), analyzers.analyze_english(report.description)


@lru_cache(2)  # Other fields of the same report are derived from this one.
def extract_words(report: ReportAtCreation) -> FieldTerms:
    """Return stemmed words and parts of identifiers."""
    summary, description = truncate_texts(report)
    return analyzers.analyze_subwords(summary), analyzers.analyze_subwords(description)


def extract_word_bigrams(report: ReportAtCreation) -> FieldTerms:
    summary_words, description_words = extract_words(report)
    return analyzers.join_bigrams(summary_words), analyzers.join_bigrams(description_words)


def extract_character_ngrams(report: ReportAtCreation) -> FieldTerms:
    """Return the summary's character 4-grams, which match despite different spelling and spacing."""
    summary = report.summary[:MAX_SUMMARY_CHARACTERS]
    return analyzers.analyze_character_ngrams(summary, _CHARACTER_NGRAM_LENGTH), ()


def extract_identifiers(report: ReportAtCreation) -> FieldTerms:
    """Return the identifiers outside stack frames."""
    summary, description = map(remove_frames, truncate_texts(report))
    return analyzers.analyze_identifiers(summary), analyzers.analyze_identifiers(description)


def extract_frames(report: ReportAtCreation) -> FieldTerms:
    """Return the functions in stack traces. The top frames are weighted as summary terms."""
    functions = find_frame_functions(report.description[:_MAX_STACK_TRACE_CHARACTERS])
    return functions[:_TOP_FRAME_COUNT], functions[_TOP_FRAME_COUNT:]


def get_metadata_values(report: ReportAtCreation, column: str) -> tuple[str, ...]:
    """Return the values of a column such as `components` or `priority`. An empty one has none."""
    value = getattr(report, column)
    if isinstance(value, tuple):
        return value
    return (value,) if value else ()


def create_metadata_extractor(column: str, *, with_parts: bool = False) -> FieldExtractor:
    """Return an extractor whose terms are a column's lower-case values.

    `with_parts` adds the words of components and the MAJOR.MINOR of versions, so that `Widget: Gtk` partly
    matches `Widget: Cocoa`, and 2.7.1 partly matches 2.7.3.
    """
    part_pattern = _VALUE_PART_PATTERNS.get(column) if with_parts else None

    def extract_values(report: ReportAtCreation) -> FieldTerms:
        terms = [value.lower()[:MAX_SUMMARY_CHARACTERS] for value in get_metadata_values(report, column)]
        if part_pattern:
            terms += part_pattern.findall("\n".join(terms))
        # `ascii` escapes lone surrogates, which cannot be encoded for hashing.
        return (), list(dict.fromkeys(map(ascii, terms)))

    return extract_values
