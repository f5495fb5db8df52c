"""The components of the `text` model."""

import numpy as np
import pytest
import torch
from scipy.sparse import random_array
from sklearn import kernel_ridge

from bugmill.models.triage.kernel import similarity
from bugmill.models.triage.kernel.class_profiles import FEATURE_COUNT, ClassProfiles
from bugmill.models.triage.kernel.partitioning import partition_classes
from bugmill.models.triage.kernel.reranker import ResidualReranker, sample_candidates
from bugmill.models.triage.kernel.ridge import KernelRidge
from bugmill.models.triage.labels import Labels
from bugmill.text.hashed_ngrams import HashedNgramVectorizer
from tests.labeled_texts import make_labeled_texts

TEXTS, FIXERS = make_labeled_texts(96, 0)
LABELS = Labels.from_fixers(FIXERS)
VECTORS = HashedNgramVectorizer.fit_transform(TEXTS, lambda count: None)


@pytest.mark.parametrize("seed", range(3))
def test_compute_similarities_matches_the_plain_product(seed, monkeypatch):
    monkeypatch.setattr(similarity, "_TILE_SIZE", 7)
    rows, others = (random_array((n, 60), density=0.06, rng=seed + n, dtype="f").tocsr() for n in (40, 33))
    square, rectangular = torch.zeros(40, 40), torch.zeros(40, 33)
    similarity.compute_similarities(rows, rows, square)
    similarity.compute_similarities(rows, others, rectangular)
    assert square.triu().numpy() == pytest.approx(np.triu((rows @ rows.T).toarray()), abs=1e-5)
    assert rectangular.numpy() == pytest.approx((rows @ others.T).toarray(), abs=1e-5)


def test_kernel_ridge_leave_one_out_scores_match_a_fit_without_the_row():
    similarities, rows = (VECTORS @ VECTORS.T).toarray(), np.arange(len(TEXTS))
    _, leave_one_out_scores = KernelRidge.fit(
        torch.tensor(similarities).triu(), LABELS.class_indexes, np.arange(12), rows, 0.2, 3
    )
    kernel = similarities + 0.15 * similarities**2
    for row, scores in zip(rows[-3:], leave_one_out_scores, strict=True):
        other_rows = np.delete(rows, row)
        reference = kernel_ridge.KernelRidge(0.2, kernel="precomputed").fit(
            kernel[other_rows][:, other_rows], np.eye(12)[LABELS.class_indexes[other_rows]]
        )
        assert scores.numpy() == pytest.approx(reference.predict(kernel[[row]][:, other_rows])[0], abs=1e-4)


@pytest.mark.parametrize("row", [0, 41, 95])
def test_class_features_of_an_excluded_row_match_profiles_without_it(row):
    def compute_features(rows, excluded_rows):
        profiles = ClassProfiles(VECTORS[rows].T.tocsr(), np.bincount(LABELS.class_indexes[rows]))
        similarities = torch.tensor((VECTORS[[row]] @ VECTORS[rows].T).toarray())
        return profiles.compute_features(
            VECTORS[[row]], similarities, torch.zeros(1, 12), excluded_rows
        ).numpy()

    rows = np.arange(len(TEXTS))
    assert compute_features(rows, np.array([row])) == pytest.approx(
        compute_features(np.delete(rows, row), None), abs=1e-4
    )


@pytest.mark.parametrize("size", [16, 40, 95, 96])
def test_partition_classes_covers_every_class_once_within_the_block_size(size):
    class_sums = VECTORS.T @ LABELS.one_hot
    blocks = list(
        partition_classes(VECTORS, LABELS.class_indexes, class_sums, size, np.random.default_rng(0))
    )
    assert sorted(np.concatenate([people for people, _ in blocks])) == list(range(12))
    for people, rows in blocks:
        assert len(rows) == len(set(rows)) == size
        assert np.isin(LABELS.class_indexes[rows], people).sum() == LABELS.class_counts[people].sum()


@pytest.mark.slow
def test_reranker_recovers_probabilities_from_sampled_candidates():
    generator = torch.Generator().manual_seed(0)
    features = torch.zeros(2000, 100, FEATURE_COUNT)
    features[..., :3].normal_(generator=generator)
    probabilities = (features[..., 0] + features[..., 1]).softmax(1)
    fixers = torch.multinomial(probabilities, 1, generator=generator)[:, 0]
    reranker = ResidualReranker.fit(*sample_candidates(features, fixers, generator), generator)
    errors = [
        (logits.softmax(1) - probabilities).abs().sum(1).mean()
        for logits in (reranker(features), features[..., 0])
    ]
    assert errors[0] < errors[1] / 3
