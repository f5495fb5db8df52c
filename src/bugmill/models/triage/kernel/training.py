"""Fitting the kernel ridge regressions, and then the reranker on their leave-one-out scores."""

import numpy as np
import torch

from bugmill.common import progress
from bugmill.common.sparse_matrices import Sparse
from bugmill.models.triage.kernel.class_profiles import ClassProfiles
from bugmill.models.triage.kernel.partitioning import partition_classes
from bugmill.models.triage.kernel.reranker import ResidualReranker, sample_candidates
from bugmill.models.triage.kernel.ridge import KernelRidge, RowIndexes, predict_all_classes
from bugmill.models.triage.kernel.similarity import compute_similarities, iterate_slices
from bugmill.models.triage.labels import Labels

_MAX_SAMPLE_ROWS = 4096
_MAX_SAMPLE_SIMILARITIES = 2**28
_COPY_BATCH_SIZE = 256
_FEATURE_BATCH_SIZE = 64


class KernelModelTrainer:
    """Fits on `vectors`, which are sorted by class. The reranker is fitted on a random sample of them."""

    def __init__(
        self, vectors: Sparse, labels: Labels, profiles: ClassProfiles, seed: int, device: torch.device
    ) -> None:
        self._vectors = vectors
        self._labels = labels.class_indexes
        self._profiles = profiles
        self._device = device
        self._numpy_rng = np.random.default_rng(seed)
        self._torch_rng = torch.Generator().manual_seed(seed)
        # Leaving out the only row of a class would remove the class.
        eligible_rows = np.flatnonzero(labels.class_counts[self._labels] > 1)
        max_sample_size = min(_MAX_SAMPLE_ROWS, _MAX_SAMPLE_SIMILARITIES // len(self._labels))
        self._sample_rows = self._numpy_rng.permutation(eligible_rows)[:max_sample_size]
        self._sample_similarities = torch.empty(len(self._sample_rows), len(self._labels), device=device)
        # NaN where the class's regression does not include the sample row.
        self._leave_one_out_scores = torch.full((len(self._sample_rows), len(labels.people)), torch.nan)

    def fit(self, penalty: float, block_size: int) -> tuple[list[KernelRidge], ResidualReranker]:
        """Return regressions with the L2 `penalty`, each on at most `block_size` rows, and the reranker."""
        class_sums = self._profiles.class_sums
        blocks = list(partition_classes(self._vectors, self._labels, class_sums, block_size, self._numpy_rng))
        with progress.track_step("Training the text model", len(blocks) + 1) as step:
            compute_similarities(self._vectors[self._sample_rows], self._vectors, self._sample_similarities)
            regressors = []
            for classes, rows in blocks:
                step.advance()
                regressors.append(self._fit_regressor(classes, rows, penalty))
            reranker = self._fit_reranker(regressors)
            step.advance()
        return regressors, reranker

    def _fit_regressor(self, classes: RowIndexes, rows: RowIndexes, penalty: float) -> KernelRidge:
        """Return the regression on `rows`, and record the leave-one-out scores of its sample rows."""
        sample_indexes = np.flatnonzero(np.isin(self._sample_rows, rows))
        other_rows = np.setdiff1d(rows, self._sample_rows)
        rows = np.concatenate([other_rows, self._sample_rows[sample_indexes]])
        other_vectors = self._vectors[other_rows]
        gram = torch.zeros(len(rows), len(rows), device=self._device)
        compute_similarities(other_vectors, other_vectors, gram)
        for batch in iterate_slices(len(sample_indexes), _COPY_BATCH_SIZE):
            gram[:, len(other_rows) :][:, batch] = self._sample_similarities[sample_indexes[batch]][:, rows].T
        regressor, scores = KernelRidge.fit(gram, self._labels, classes, rows, penalty, len(sample_indexes))
        self._leave_one_out_scores[sample_indexes[:, None], classes] = scores
        return regressor

    def _fit_reranker(self, regressors: list[KernelRidge]) -> ResidualReranker:
        batches = []
        for batch in iterate_slices(len(self._sample_rows), _FEATURE_BATCH_SIZE):
            rows = self._sample_rows[batch]
            similarities = self._sample_similarities[batch].cpu()
            scores = self._leave_one_out_scores[batch]
            scores = scores.where(~scores.isnan(), predict_all_classes(regressors, similarities))
            labels = torch.from_numpy(self._labels[rows]).long()
            features = self._profiles.compute_features(self._vectors[rows], similarities, scores, rows)
            batches.append(sample_candidates(features, labels, self._torch_rng))
        if not batches:
            return ResidualReranker.fit(torch.empty(0), torch.empty(0), self._torch_rng)
        features, log_weights = map(torch.cat, zip(*batches, strict=True))
        return ResidualReranker.fit(features, log_weights, self._torch_rng)
