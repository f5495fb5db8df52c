"""Finds the people in text, in one Aho-Corasick pass over its folded form."""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from itertools import chain

import numpy as np
from daachorse import DoubleArrayAhoCorasick

from bugmill.datasets.export.contexts import CONTEXTS, FREQUENT_CONTEXTS, PRONOUNS, SIGNATURE, Context
from bugmill.datasets.export.dictionary import Dictionary
from bugmill.datasets.export.folding import ROW_TOKEN, FoldedText
from bugmill.datasets.export.markup import PREFIXED_PEOPLE, MarkupFinder
from bugmill.datasets.export.spellings import ADDRESS, GUARD_LOOKAHEAD, NAME, Span, Spellings

_compile_guard = cache(re.compile)


class PersonMatcher:
    """`other_names` maps display names and account ids to `logins`. `project_terms` are ordinary words."""

    def __init__(
        self, logins: Iterable[str], other_names: Mapping[str, str], project_terms: Iterable[str] = ()
    ) -> None:
        self._logins = frozenset(logins)
        self._spellings = Spellings(self._logins, other_names, Dictionary(project_terms))
        self._markup = MarkupFinder(self._spellings, self._logins)
        self._context_words = (self._spellings.name_parts | self._spellings.ambiguous_words.keys()) - PRONOUNS
        self._contexts: dict[tuple[bytes, bool], list[Context]] = {}
        for context in CONTEXTS:
            for cue in context.cues:
                self._contexts.setdefault((cue, context.cue_precedes), []).append(context)
        groups = (
            list(self._spellings.patterns),
            [b" %s " % cue for cue in PREFIXED_PEOPLE],
            [b" %s " % cue for cue, cue_precedes in self._contexts if cue_precedes],
            [b" %s " % cue for cue, cue_precedes in self._contexts if not cue_precedes],
            [
                b" %s at " % word
                for word in sorted(self._context_words & self._spellings.ambiguous_words.keys())
            ]
            + [b" %s %s " % (word, ROW_TOKEN) for word in sorted(self._context_words)],
            [b" dot "],
        )
        self._patterns = list(dict.fromkeys(chain.from_iterable(groups)))
        self._group_masks = [
            np.fromiter(map(set(group).__contains__, self._patterns), np.bool_) for group in groups
        ]
        self._leading_spaces = np.array([pattern[:1] == b" " for pattern in self._patterns])
        self._trailing_spaces = np.array([pattern[-1:] == b" " for pattern in self._patterns])
        self._automaton = DoubleArrayAhoCorasick(self._patterns)
        self._unspaced_spellings = list(self._spellings.unspaced_patterns.values())
        unspaced_patterns = list(self._spellings.unspaced_patterns)
        self._unspaced_automaton = DoubleArrayAhoCorasick(unspaced_patterns) if unspaced_patterns else None

    def resolve_login(self, name: str) -> str:
        """Return the login of the person whom `name` denotes, else the case-folded `name`."""
        if name in self._logins:
            return name
        return self._spellings.identities.get(name.casefold(), name.casefold())

    def find_spans(self, source: bytes) -> list[Span]:
        """Return the people in `source`, in order and without overlap.

        `source` is UTF-8 rows, with a `folding.ROW_SEPARATOR` before and after each.
        """
        folded = FoldedText(source)
        found = self._automaton.find_overlapping(folded.text)
        hits = np.fromiter(chain.from_iterable(found), np.int64, 3 * len(found)).reshape(-1, 3)
        hits[:, 0] += self._leading_spaces[hits[:, 2]]
        hits[:, 1] -= self._trailing_spaces[hits[:, 2]]
        names, prefixes, leading_cues, trailing_cues, cued_words, dots = (
            hits[mask[hits[:, 2]]] for mask in self._group_masks
        )
        spans = chain(
            self._markup.find_spans(source),
            self._find_spellings(folded, names),
            self._find_unspaced_names(folded),
            self._find_prefixed_people(folded, prefixes),
            self._find_words_by_cue(folded, leading_cues, cue_precedes=True),
            self._find_words_by_cue(folded, trailing_cues, cue_precedes=False),
            self._find_words_with_cue(folded, cued_words),
            self._find_obfuscated_addresses(folded, dots),
        )
        return _remove_overlaps(source, spans)

    def _locate_hits(self, folded: FoldedText, hits: np.ndarray) -> Iterator[tuple[int, int, bytes]]:
        """Yield the source offsets and the pattern of each row of `hits`: start, end and pattern index."""
        starts, ends = folded.map_offsets(hits[:, :2].T).tolist()
        return zip(starts, ends, map(self._patterns.__getitem__, hits[:, 2].tolist()), strict=True)

    def _find_spellings(self, folded: FoldedText, hits: np.ndarray) -> Iterator[Span]:
        for start, end, pattern in self._locate_hits(folded, hits):
            for kind, identity, guard in self._spellings.patterns[pattern].values():
                if guard is None or _compile_guard(guard).match(folded.source, start, end + GUARD_LOOKAHEAD):
                    yield Span(start, end, kind, identity)
                    break

    def _find_unspaced_names(self, folded: FoldedText) -> Iterator[Span]:
        if not self._unspaced_automaton:
            return
        for offset, row_end in folded.find_unspaced_ranges():
            for start, end, index in self._unspaced_automaton.find_overlapping(folded.source[offset:row_end]):
                yield Span(offset + start, offset + end, NAME, self._unspaced_spellings[index].identity)

    def _find_prefixed_people(self, folded: FoldedText, hits: np.ndarray) -> Iterator[Span]:
        for start, _, pattern in self._locate_hits(folded, hits):
            if span := self._markup.match_prefixed_person(folded.source, start, pattern.strip()):
                yield span

    def _find_words_by_cue(
        self, folded: FoldedText, cues: np.ndarray, *, cue_precedes: bool
    ) -> Iterator[Span]:
        text, candidates, words = folded.text, [], []
        for cue_start, cue_end, index in zip(*cues.T.tolist(), strict=True):
            if cue_precedes:
                start, end = cue_end + 1, text.find(b" ", cue_end + 1)
            else:
                start, end = text.rfind(b" ", 0, cue_start - 1) + 1, cue_start - 1
            if (word := text[start:end]) in self._context_words:
                candidates.append((start, end, index))
                words.append(word)
        hits = self._locate_hits(folded, np.array(candidates, np.int64).reshape(-1, 3))
        for word, (start, end, cue) in zip(words, hits, strict=True):
            if span := self._match_word(
                folded.source, start, end, word, self._contexts[cue.strip(), cue_precedes]
            ):
                yield span

    def _find_words_with_cue(self, folded: FoldedText, hits: np.ndarray) -> Iterator[Span]:
        """The pattern of each of the `hits` is a word and the cue of one of the `FREQUENT_CONTEXTS`."""
        words = [self._patterns[index].split()[0] for index in hits[:, 2].tolist()]
        hits[:, 1] = hits[:, 0] + np.fromiter(map(len, words), np.int64)
        for word, (start, end, _) in zip(words, self._locate_hits(folded, hits), strict=True):
            if span := self._match_word(folded.source, start, end, word, FREQUENT_CONTEXTS):
                yield span

    def _match_word(
        self, source: bytes, start: int, end: int, word: bytes, contexts: Iterable[Context]
    ) -> Span | None:
        """Return the span if the folded `word` from `start` to `end` is a person in one of the `contexts`."""
        for context in contexts:
            if context.matches(source, start, end):
                spelling = self._spellings.ambiguous_words.get(word)
                is_ordinary = source[start:end].islower() and self._spellings.dictionary.is_ordinary(word)
                if spelling and not (is_ordinary and context is SIGNATURE):
                    return Span(start, end, spelling.kind, spelling.identity)
                return None if is_ordinary else Span(start, end, NAME, word.decode())
        return None

    def _find_obfuscated_addresses(self, folded: FoldedText, dots: np.ndarray) -> Iterator[Span]:
        for offset in folded.map_offsets(dots[:, 0]).tolist():
            if span := self._markup.match_obfuscated_address(folded.source, offset):
                yield span


def _remove_overlaps(source: bytes, spans: Iterable[Span]) -> list[Span]:
    """Keep the leftmost, then longest, then first found span. Of the rest, only an address keeps its tail."""
    disjoint, covered_until = [], 0
    for span in sorted(spans, key=lambda span: (span.start, -span.end)):
        if span.start < covered_until and span.kind != ADDRESS:
            continue
        start, end = max(span.start, covered_until), span.end
        # A match inside a word may start or end in a character that folds to two letters.
        while _is_continuation_byte(source[start]):
            start -= 1
        while _is_continuation_byte(source[end]):
            end += 1
        if start < end:
            disjoint.append(span if (start, end) == span[:2] else span._replace(start=start, end=end))
            covered_until = end
    return disjoint


def _is_continuation_byte(byte: int) -> bool:
    return byte & 0xC0 == 0x80
