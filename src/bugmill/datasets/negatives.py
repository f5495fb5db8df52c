"""Negative sampling for the pairs task: random, nearest in time, or lexically similar (hard)."""

from bisect import bisect_left
from collections.abc import Iterator
from random import Random

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bugmill.datasets.arrays import IntArray, Mask
from bugmill.datasets.corpus import Corpus
from bugmill.datasets.hard_negatives import HardNegativeMiner


class NegativeSampler:
    """Samples as the `negatives`, `negative_ratio` and `seed` of the corpus's recipe specify."""

    def __init__(self, corpus: Corpus) -> None:
        self._corpus, self._recipe = corpus, corpus.recipe
        self._miner: HardNegativeMiner | None = None
        self._summary_codes: IntArray = np.arange(len(corpus))
        # Unlike a random draw, the other strategies find reports that were submitted twice and never linked.
        if corpus.recipe.negatives != "random":
            summaries = corpus.read_summaries()
            self._summary_codes = _encode_summaries(summaries)
            if corpus.recipe.negatives == "hard":
                self._miner = HardNegativeMiner(summaries, corpus.project_codes)

    def sample_negatives(
        self, partners: IntArray, anchors: IntArray, pool: Mask, cluster_ids: IntArray, split_name: str
    ) -> tuple[IntArray, IntArray]:
        """Return the earlier and the later reports of the negative pairs.

        `partners` and `anchors` are the earlier and later reports of the positive pairs. A negative replaces
        a partner with a report of `pool` from another cluster but the same project, so that a pair's projects
        do not reveal its label. If an anchor has too few candidates, the next anchors get more negatives.
        """
        partner_projects = self._corpus.project_codes[partners]
        if self._miner:
            self._miner.mine_candidates(anchors, partner_projects)
        generator = _CandidateGenerator(
            self._corpus, pool, Random(f"{self._recipe.seed} {split_name}"), self._miner
        )
        generate_candidates = {
            "random": generator.generate_random,
            "time": generator.generate_nearest_in_time,
            "hard": generator.generate_hard,
        }[self._recipe.negatives]
        # Candidates depend on the partner's project or, when matched in time, on the partner itself.
        stream_keys = (partners if self._recipe.negatives == "time" else partner_projects).tolist()
        negatives: list[int] = []
        negative_anchors: list[int] = []
        anchor_negatives: set[int] = set()
        streams: dict[int, Iterator[int]] = {}
        previous_anchor = None
        for index, (partner, anchor) in enumerate(zip(partners.tolist(), anchors.tolist(), strict=True)):
            if anchor != previous_anchor:
                previous_anchor, anchor_negatives, streams = anchor, set(), {}
            target_count = round((index + 1) * self._recipe.negative_ratio)
            stream = streams.setdefault(stream_keys[index], generate_candidates(partner, anchor))
            while len(negatives) < target_count and (candidate := next(stream, None)) is not None:
                if (
                    candidate not in anchor_negatives
                    and cluster_ids[candidate] != cluster_ids[anchor]
                    and self._summary_codes[candidate] != self._summary_codes[anchor]
                ):
                    anchor_negatives.add(candidate)
                    negatives.append(candidate)
                    negative_anchors.append(anchor)
        return np.array(negatives, dtype=np.int64), np.array(negative_anchors, dtype=np.int64)


def _encode_summaries(summaries: pa.Array) -> IntArray:
    """Return codes that are equal only for non-empty summaries that are equal in any letter case."""
    normalized = pc.utf8_trim_whitespace(pc.utf8_lower(summaries))
    unique_codes = -1 - np.arange(len(normalized))
    return np.where(pc.equal(normalized, ""), unique_codes, normalized.dictionary_encode().indices)


class _CandidateGenerator:
    """Each method yields the reports of `pool` that precede `anchor` in `partner`'s project, best first."""

    def __init__(self, corpus: Corpus, pool: Mask, random: Random, miner: HardNegativeMiner | None) -> None:
        self._corpus, self._pool, self._random, self._miner = corpus, pool, random, miner
        self._members_by_project: dict[int, list[int]] = {}

    def generate_random(self, partner: int, anchor: int) -> Iterator[int]:
        members = self._list_project_members(partner)
        count = bisect_left(members, anchor)
        # A lazy Fisher-Yates shuffle. Only random() is stable across Python versions.
        swaps: dict[int, int] = {}
        for drawn_count in range(count):
            index = drawn_count + int(self._random.random() * (count - drawn_count))
            yield members[swaps.get(index, index)]
            swaps[index] = swaps.get(drawn_count, drawn_count)

    def generate_nearest_in_time(self, partner: int, anchor: int) -> Iterator[int]:
        members, created_at = self._list_project_members(partner), self._corpus.created_at
        end, right = bisect_left(members, anchor), bisect_left(members, partner)
        left, partner_time = right - 1, created_at[partner]
        while left >= 0 or right < end:
            if right < end and (
                left < 0
                or created_at[members[right]] - partner_time < partner_time - created_at[members[left]]
            ):
                yield members[right]
                right += 1
            else:
                yield members[left]
                left -= 1

    def generate_hard(self, partner: int, anchor: int) -> Iterator[int]:
        assert self._miner
        candidates = self._miner.get_candidates(anchor, int(self._corpus.project_codes[partner]))
        yield from candidates[self._pool[candidates]].tolist()
        yield from self.generate_random(partner, anchor)

    def _list_project_members(self, report: int) -> list[int]:
        project = int(self._corpus.project_codes[report])
        if project not in self._members_by_project:
            is_member = self._pool & (self._corpus.project_codes == project)
            self._members_by_project[project] = np.flatnonzero(is_member).tolist()
        return self._members_by_project[project]
