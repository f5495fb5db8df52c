"""Explanations of hits: the words, stack frames and metadata that two reports share."""

from dataclasses import dataclass

from bugmill.index.documents import hash_terms
from bugmill.models.fields import extract_frames, get_metadata_values, truncate_texts
from bugmill.models.retrieval.query import Query
from bugmill.models.rows import ReportAtCreation
from bugmill.models.similarity.text_features import METADATA_FEATURES, WORD_FIELD
from bugmill.text.analyzers import split_words, stem_subwords, stem_word
from bugmill.text.stack_traces import remove_frames, remove_packages

_MAX_ITEMS = 8
_MIN_NUMBER_DIGITS = 3


@dataclass(frozen=True)
class Evidence:
    """What a query and a hit share.

    `terms` are words as the query spells them, rarest first. `frames` are functions in stack traces,
    innermost first. `fields` has the shared values of each metadata field that has any.
    """

    terms: tuple[str, ...]
    frames: tuple[str, ...]
    fields: dict[str, tuple[str, ...]]


class MatchExplainer:
    """Compares one query with its hits."""

    def __init__(self, query: Query) -> None:
        metadata = {column: get_metadata_values(query.report, column) for column in METADATA_FEATURES}
        self._metadata = {column: values for column, values in metadata.items() if values}
        self._frames = _get_distinct_frames(query.report)
        words_by_stem, statistics = _map_stems_to_words(query.report), query.statistics
        statistics.seek(query.end)
        # An identifier that is indexed only by its parts has a frequency of 0, and so comes first.
        term_ids = statistics.index.get_term_ids(hash_terms(words_by_stem, WORD_FIELD))
        order = statistics.document_frequencies.take(term_ids).argsort(kind="stable")
        stems_and_words = list(words_by_stem.items())
        self._words_by_rarity = [stems_and_words[index] for index in order.tolist()]

    def explain_match(self, hit: ReportAtCreation) -> Evidence:
        hit_stems, hit_frames = _map_stems_to_words(hit), _get_distinct_frames(hit)
        shared_words = dict.fromkeys(word for stem, word in self._words_by_rarity if stem in hit_stems)
        shared_frames = [frame for frame in self._frames if frame in hit_frames]
        shared_metadata = {}
        for column, query_values in self._metadata.items():
            hit_values = {value.lower() for value in get_metadata_values(hit, column)}
            if shared_values := tuple(value for value in query_values if value.lower() in hit_values):
                shared_metadata[column] = shared_values
        return Evidence(tuple(shared_words)[:_MAX_ITEMS], tuple(shared_frames[:_MAX_ITEMS]), shared_metadata)


def _map_stems_to_words(report: ReportAtCreation) -> dict[str, str]:
    """Return each stem outside stack frames, with the first word that has it."""
    text = remove_packages(remove_frames("\n".join(truncate_texts(report))))
    words_by_stem: dict[str, str] = {}
    for word in dict.fromkeys(split_words(text)):
        if len(word) >= _MIN_NUMBER_DIGITS or not word.isdecimal():
            for stem in stem_word(word) + stem_subwords(word):
                words_by_stem.setdefault(stem, word)
    return words_by_stem


def _get_distinct_frames(report: ReportAtCreation) -> dict[str, None]:
    top_frames, other_frames = extract_frames(report)
    return dict.fromkeys([*top_frames, *other_frames])
