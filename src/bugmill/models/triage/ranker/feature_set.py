"""Feature sets: which features a ranker has, in which order, and the priors of their weights.

Version N is the file `feature_sets/N.json`. A stored model names its version, and holds its weights by
position, as offsets from these priors. So a released file never changes: add the next one.

The priors of version 1 were tuned on the rows before the test period of the six projects in docs/results.md.
"""

import json
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from bugmill.common.arrays import Array
from bugmill.errors import FormatError
from bugmill.models.triage.ranker.activity import EventKind

DIRECTORY = Path(__file__).parent / "feature_sets"
RECENT_ACTIVITY = "recent_activity"
"""The only source of votes that is not a neighborhood: the latest events on any report."""

_KIND_NAMES = {
    EventKind.SELF_FIX: "self_fix",
    EventKind.FIX: "fix",
    EventKind.FILING: "filing",
    EventKind.FIRST_RESPONSE: "first_response",
    EventKind.LATER_RESPONSE: "later_response",
    EventKind.REPEAT_RESPONSE: "repeat_response",
    EventKind.REPORTER_RESPONSE: "reporter_response",
    EventKind.ASSIGNMENT: "assignment",
}


class VoteColumn(NamedTuple):
    """The votes from one source's events of one kind, decayed with one half-life."""

    source: str
    family: str
    half_life_days: float
    kind: str
    prior_log_weight: float

    @property
    def name(self) -> str:
        return f"{self.source}.{self.kind}.{self.half_life_days:g}d"

    @property
    def factors(self) -> tuple[str, ...]:
        """The names of the learned terms that are added to `prior_log_weight`."""
        family, kind, half_life = (
            f"family={self.family}",
            f"kind={self.kind}",
            f"half_life={self.half_life_days:g}",
        )
        return f"source={self.source}", kind, half_life, f"{family},{kind}", f"{family},{half_life}"


class PersonFeature(NamedTuple):
    """A function in `PERSON_FEATURES`, standardized as (value - center) / scale, with a prior per column."""

    name: str
    center: float
    scale: float
    prior_weights: list[float]


@dataclass(frozen=True, eq=False)
class FeatureSet:
    """`config` is the content of the JSON file. `docs/fixers.md` describes its members."""

    version: int
    config: dict[str, Any]

    @cached_property
    def neighborhoods(self) -> list[str]:
        return list(self.config["neighborhoods"])

    @cached_property
    def neighborhood_half_lives(self) -> Array:
        """In days."""
        return np.array([each["days"] for each in self.config["neighborhood_half_lives"]])

    @cached_property
    def recent_activity_half_lives(self) -> Array:
        """In days."""
        return np.array([each["days"] for each in self.config["recent_activity_half_lives"]])

    @cached_property
    def vote_columns(self) -> list[VoteColumn]:
        """In the order of `FeatureMatrix.vote_shares`: by half-life, then source, then event kind."""
        columns = []
        for name, source, half_life in self._vote_groups:
            for kind in map(_KIND_NAMES.__getitem__, EventKind):
                log_weight = source["prior_log_weight"] + half_life["prior_log_weight"]
                log_weight += self.config["event_kind_prior_log_weights"][kind]
                columns.append(VoteColumn(name, source["family"], half_life["days"], kind, log_weight))
        return columns

    @cached_property
    def vote_prior_log_weights(self) -> Array:
        return np.array([column.prior_log_weight for column in self.vote_columns])

    @cached_property
    def vote_factors(self) -> Array:
        """Indicators of the factors that each vote column has, with shape (columns, factors).

        Factors are in the file's `vote_factor_order`. Those that it omits follow in order of appearance.
        """
        indexes = {name: index for index, name in enumerate(self.config["vote_factor_order"])}
        column_factors = [
            [indexes.setdefault(name, len(indexes)) for name in column.factors]
            for column in self.vote_columns
        ]
        indicators = np.zeros((len(column_factors), len(indexes)), np.float32)
        np.put_along_axis(indicators, np.array(column_factors), 1, axis=1)
        return indicators

    @cached_property
    def self_fix_prior_weights(self) -> Array:
        """The priors for `FeatureMatrix.self_fix_log_odds`."""
        return np.array([source["self_fix_prior_weight"] for _, source, _ in self._vote_groups])

    @cached_property
    def person_features(self) -> list[PersonFeature]:
        return [
            PersonFeature(name, entry["center"], entry["scale"], entry["prior_weights"])
            for name, entry in self.config["person_features"].items()
        ]

    @cached_property
    def person_prior_weights(self) -> Array:
        return np.concatenate([feature.prior_weights for feature in self.person_features])

    @cached_property
    def person_column_names(self) -> list[str]:
        """In the order of `FeatureMatrix.person_features`. Column `i` of a wider feature is `NAME[i]`."""
        names = []
        for feature in self.person_features:
            width = len(feature.prior_weights)
            names += [feature.name] if width == 1 else [f"{feature.name}[{i}]" for i in range(width)]
        return names

    @cached_property
    def _vote_groups(self) -> list[tuple[str, dict[str, Any], dict[str, Any]]]:
        """Each pair of a source and one of its half-lives, as (source name, source, half-life)."""
        groups = [
            (name, neighborhood, half_life)
            for half_life in self.config["neighborhood_half_lives"]
            for name, neighborhood in self.config["neighborhoods"].items()
        ]
        for half_life in self.config["recent_activity_half_lives"]:
            groups.append((RECENT_ACTIVITY, self.config["recent_activity"], half_life))
        return groups


def load_feature_set(version: int) -> FeatureSet:
    path = DIRECTORY / f"{version:d}.json"
    if not path.is_file():
        raise FormatError(f"The model has feature set {version}, which this bugmill lacks; upgrade bugmill.")
    return _read_feature_set(path)


def load_latest_feature_set() -> FeatureSet:
    """Return the feature set with the highest version, which new models are trained with."""
    return load_feature_set(max(int(path.stem) for path in DIRECTORY.glob("*.json")))


@cache
def _read_feature_set(path: Path) -> FeatureSet:
    return FeatureSet(int(path.stem), json.loads(path.read_bytes()))
