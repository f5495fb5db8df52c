"""Stage 2, feature extraction. Training and prediction both call `extract_features`."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array

from bugmill.common.arrays import Array
from bugmill.models.triage.ranker.candidates import Candidates
from bugmill.models.triage.ranker.feature_set import FeatureSet, PersonFeature
from bugmill.models.triage.ranker.person_features import PERSON_FEATURES

_MIN_VOTE_SHARE = 0.002
"""Smaller shares become 0, which makes the training matrix sparse."""


@dataclass(frozen=True)
class FeatureMatrix:
    """The features of one query, in single precision. Row `i` is candidate `i`, so row 0 is the reporter.

    - `vote_shares` has the columns `feature_set.vote_columns`. It is a dense or a sparse array.
    - `person_features` has the columns `feature_set.person_column_names`.
    - `self_fix_log_odds` describes the query, not a candidate: for each source of votes and half-life, how
      often its reports were fixed by their own reporters.
    """

    feature_set: FeatureSet
    vote_shares: Any
    person_features: Array
    self_fix_log_odds: Array

    def __len__(self) -> int:
        return len(self.person_features)

    def to_sparse(self) -> Self:
        """Return a copy with `vote_shares` in CSR format, which saves memory and time in training."""
        # This is several times faster than `csr_array(dense)`.
        row_count, column_count = self.vote_shares.shape
        positions = np.flatnonzero(self.vote_shares != 0).astype(np.int32)
        offsets = positions.searchsorted(np.arange(row_count + 1) * column_count).astype(np.int32)
        parts = (self.vote_shares.take(positions), positions % column_count, offsets)
        return replace(self, vote_shares=csr_array(parts, shape=(row_count, column_count)))

    def get_column(self, name: str) -> Array:
        """Return one column of a dense matrix, such as `self_fix_rate` or `similar.fix.90d`.

        A person feature is returned standardized, as (value - center) / scale.
        """
        if name in self.feature_set.person_column_names:
            return self.person_features[:, self.feature_set.person_column_names.index(name)]
        vote_column_names = [column.name for column in self.feature_set.vote_columns]
        if name not in vote_column_names:
            raise ValueError(
                f"Feature set {self.feature_set.version} has no column {name!r}. A feature with several "
                "columns is named NAME[INDEX], and a vote share SOURCE.KIND.DAYSd."
            )
        return np.asarray(self.vote_shares[:, vote_column_names.index(name)])


def extract_features(candidates: Candidates, feature_set: FeatureSet) -> FeatureMatrix:
    """Compute the features that `feature_set` lists, for `candidates` that were generated with it."""
    vote_shares = np.empty((len(candidates), len(feature_set.vote_columns)), np.float32)
    start = 0
    for votes in candidates.votes:
        votes.write_shares(candidates.indexes_by_person, vote_shares[:, start : start + votes.column_count])
        start += votes.column_count
    vote_shares *= vote_shares >= _MIN_VOTE_SHARE
    person_features = [_compute_person_feature(candidates, each) for each in feature_set.person_features]
    self_fix_log_odds = [votes.compute_self_fix_log_odds() for votes in candidates.votes]
    return FeatureMatrix(
        feature_set,
        vote_shares,
        np.hstack(person_features, dtype=np.float32),
        np.concatenate(self_fix_log_odds, dtype=np.float32),
    )


def _compute_person_feature(candidates: Candidates, feature: PersonFeature) -> Array:
    """Return the standardized values, with shape (candidates, columns)."""
    if feature.name not in PERSON_FEATURES:
        raise ValueError(f"The feature set lists {feature.name!r}, which is not in PERSON_FEATURES.")
    values = PERSON_FEATURES[feature.name](candidates).reshape(len(candidates), -1)
    if values.shape[1] != len(feature.prior_weights):
        raise ValueError(
            f"The feature {feature.name!r} has {values.shape[1]} columns, "
            f"but its feature set has {len(feature.prior_weights)} prior_weights."
        )
    return (values - feature.center) / feature.scale
