"""`InvertedIndex`, `CollectionStatistics` and `VectorIndex` against brute force, under random changes."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from bugmill.index import InvertedIndex, VectorIndex, encode_documents, open_index, postings, save_index
from bugmill.index.documents import hash_terms, unpack_counts
from bugmill.index.inverted import UNKNOWN_TERM
from bugmill.index.statistics import CollectionStatistics

WORDS = [f"word{number}" for number in range(25)]
ANALYZERS = [lambda document: document, lambda document: ((), document[0][:1])]


def encode(documents):
    return encode_documents(ANALYZERS, documents)


def generate_documents(random, count):
    return [tuple(random.choice(WORDS, random.integers(6)).tolist() for _ in range(2)) for _ in range(count)]


def embed_documents(documents):
    return np.array([[len(summary), len(description), 1] for summary, description in documents]).reshape(
        -1, 3
    )


def get_packed_count(document, word):
    return 256 * document[0].count(word) + document[1].count(word) if document else 0


def assert_matches_documents(index, statistics, documents, end):
    """`documents` has None in removed rows."""
    term_ids = index.get_term_ids(hash_terms(WORDS, 0))
    lists = index.get_postings(term_ids, end)
    statistics.seek(end)
    for number, word in enumerate(WORDS):
        counts = [get_packed_count(document, word) for document in documents[:end]]
        expected = [(row, count) for row, count in enumerate(counts) if count]
        assert list(zip(*lists.get_list(number), strict=True)) == expected
        assert statistics.document_frequencies[term_ids[number]] == len(expected)
        assert (term_ids[number] == UNKNOWN_TERM) == (not any(get_packed_count(d, word) for d in documents))
    present = [document for document in documents[:end] if document]
    assert statistics.document_count == len(present)
    total_lengths = [sum(len(document[part]) for document in present) for part in (0, 1)]
    assert statistics.mean_lengths[0] * len(present) == pytest.approx(total_lengths)
    rows = np.arange(end)[::-1]
    entries, expected_batch = index.get_entries(rows), encode([documents[row] or ((), ()) for row in rows])
    order = entries.owners.argsort(kind="stable")
    assert entries.owners[order].tolist() == expected_batch.owners.tolist()
    assert index.get_term_hashes()[entries.term_ids[order]].tolist() == expected_batch.hashes.tolist()
    assert index.term_fields[entries.term_ids[order]].tolist() == expected_batch.fields.tolist()
    assert entries.values[order].tolist() == expected_batch.values.tolist()
    assert index.get_field_lengths(1)[rows].tolist() == expected_batch.lengths[:, 1].tolist()


@pytest.mark.parametrize("seed", range(6))
def test_appends_updates_removals_and_reopening_equal_a_rebuild(seed, tmp_path):
    random, documents = np.random.default_rng(seed), []
    index, vectors = InvertedIndex(2), VectorIndex(3)
    statistics = CollectionStatistics(index)
    for operation in random.choice(
        ["append", "update", "remove", "save", "reopen"], 40, p=[0.5, *[0.125] * 4]
    ):
        rows = random.permutation(len(documents))[: random.integers(4)]
        new = generate_documents(
            random, random.choice([0, 1, 1, 1, 15]) if operation == "append" else len(rows)
        )
        if operation == "append":
            index.append(encode(new))
            vectors.append(embed_documents(new))
            documents += new
        elif operation == "update":
            index.update(rows, encode(new))
            vectors.update(rows, embed_documents(new))
        elif operation == "remove":
            index.remove(rows)
            vectors.remove(rows)
        else:
            save_index(tmp_path, {"terms": index.to_state(), "vectors": vectors.to_state()})
        if operation in ("update", "remove"):
            for row, document in zip(rows, new, strict=True):
                documents[row] = document if operation == "update" else None
        if operation == "reopen":
            states = open_index(tmp_path)
            index, vectors = (
                InvertedIndex.from_state(states["terms"]),
                VectorIndex.from_state(states["vectors"]),
            )
            statistics = CollectionStatistics(index)
        end = int(random.integers(len(documents) + 1))
        assert_matches_documents(index, statistics, documents, end)
        expected = embed_documents([document or ((), ()) for document in documents])
        expected[index.removed_rows] = 0
        assert vectors.get_vectors(rows).tolist() == expected[rows].tolist()
        products = vectors.compute_products(np.eye(3, dtype=np.float32)[1:], np.array([end, end // 2]))
        assert [each.tolist() for each in products] == [
            expected[:end, 1].tolist(),
            expected[: end // 2, 2].tolist(),
        ]


def test_document_frequencies_accept_one_end_per_term():
    random = np.random.default_rng(0)
    documents, index = generate_documents(random, 40), InvertedIndex(2)
    index.extend(encode(documents[start : start + 5]) for start in range(0, 40, 5))
    ends = random.integers(41, size=len(WORDS))
    expected = [
        sum(bool(get_packed_count(document, word)) for document in documents[:end])
        for word, end in zip(WORDS, ends, strict=True)
    ]
    assert index.get_document_frequencies(index.get_term_ids(hash_terms(WORDS, 0)), ends).tolist() == expected


def test_count_earlier_documents_includes_stored_rows_and_the_batch():
    batch = encode(generate_documents(np.random.default_rng(0), 30))
    seen, expected = Counter(), []
    for term_hash in batch.hashes.tolist():
        expected.append(seen[term_hash])
        seen[term_hash] += 1
    index = InvertedIndex(2)
    index.append(batch.slice(0, 17))
    assert index.count_earlier_documents(batch.slice(17, 30)).tolist() == expected[batch.offsets[17] :]


def test_weighted_postings_give_dot_products():
    batch = encode_documents(ANALYZERS[:1], [(["a", "b"], []), (["b"], []), (["a"], [])])
    index = InvertedIndex(1, np.float32)
    index.append(replace(batch, values=np.array([0.5, 2, 3, 7])))
    lists = index.get_postings(index.get_term_ids(hash_terms(["a", "absent", "b"], 0)), 2)
    assert lists.compute_scores(lists.values, np.array([10, 100, 1])).tolist() == [7, 3]
    assert index.get_document(1)[1].tolist() == [3]


def test_counts_saturate_at_255():
    batch = encode_documents(ANALYZERS[:1], [(["a"] * 2, ["a"] * 300)])
    assert [counts.tolist() for counts in unpack_counts(batch.values)] == [[2], [255]]
    assert batch.lengths.tolist() == [[[2, 300]]]


def test_budget_selects_the_rarest_terms(monkeypatch):
    monkeypatch.setattr(postings, "POSTING_BUDGET", 10)
    assert postings.select_terms_within_budget(np.array([50, 3, 8, 9, 1])).tolist() == [1, 2, 4]


@pytest.mark.parametrize("rows", [[0, 0], [0, 2], [-1, 0], [0]])
def test_update_rejects_invalid_rows(rows):
    index, batch = InvertedIndex(2), encode([(["a"], []), (["b"], [])])
    index.append(batch)
    with pytest.raises(ValueError, match="distinct"):
        index.update(rows, batch)
