"""REP's five metadata features: equal product, component and type, and close priority and version."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from bugmill.common.arrays import Array
from bugmill.index.arrays import DynamicArray
from bugmill.models.rows import ReportAtCreation

_CATEGORICAL_COUNT = 3


class _Metadata(NamedTuple):
    """The first `_CATEGORICAL_COUNT` values are categorical, and the others ordinal."""

    product: str
    component: str
    type: str
    priority: str
    version: str


def _get_metadata(report: ReportAtCreation) -> _Metadata:
    components, versions = "\n".join(sorted(report.components)), "\n".join(sorted(report.versions))
    # Bugzilla has no types, so its severities are used instead.
    return _Metadata(report.project, components, report.type or report.severity, report.priority, versions)


def collect_ordinal_scales(reports: Sequence[ReportAtCreation]) -> list[list[str]]:
    """Return the distinct priorities, and the distinct versions, each sorted as text."""
    metadata = [_get_metadata(report) for report in reports]
    return [
        sorted({each.priority for each in metadata} - {""}),
        sorted({each.version for each in metadata} - {""}),
    ]


class MetadataTable:
    """The metadata of an index's rows. Many rows share a combination of values, which is compared once."""

    def __init__(self, ordinal_scales: list[list[str]]) -> None:
        self._ordinal_scales = ordinal_scales
        self._category_ids: dict[str, int] = {}
        self._combination_ids: dict[_Metadata, int] = {}
        self._combination_codes = DynamicArray(np.zeros((0, len(_Metadata._fields))))
        self._row_combinations = DynamicArray(np.zeros(0, np.intp))

    def __len__(self) -> int:
        return len(self._row_combinations)

    @property
    def row_combinations(self) -> Array:
        """Each row's combination id."""
        return self._row_combinations.values

    def append(self, reports: Iterable[ReportAtCreation]) -> None:
        combination_ids = []
        for metadata in map(_get_metadata, reports):
            if metadata not in self._combination_ids:
                self._combination_ids[metadata] = len(self._combination_ids)
                for category in metadata[:_CATEGORICAL_COUNT]:
                    self._category_ids.setdefault(category, len(self._category_ids))
                self._combination_codes.extend([self._encode_metadata(metadata)])
            combination_ids.append(self._combination_ids[metadata])
        self._row_combinations.extend(combination_ids)

    def compute_features(self, report: ReportAtCreation, combinations: Array | slice = slice(None)) -> Array:
        """Return five features for each of `combinations`. A value that either side lacks gives 0."""
        distances = np.abs(
            self._combination_codes.values[combinations] - self._encode_metadata(_get_metadata(report))
        )
        is_equal = distances[:, :_CATEGORICAL_COUNT] == 0
        ordinal_similarities = np.fmax(1 / (1 + distances[:, _CATEGORICAL_COUNT:]), 0)
        return np.column_stack([is_equal, ordinal_similarities])

    def _encode_metadata(self, metadata: _Metadata) -> list[float]:
        """Return category ids and ordinal ranks, with NaN for an empty value."""
        category_ids = [self._category_ids.get(category, -1) for category in metadata[:_CATEGORICAL_COUNT]]
        ranks = map(bisect_left, self._ordinal_scales, metadata[_CATEGORICAL_COUNT:])
        return [
            code if value else np.nan for code, value in zip([*category_ids, *ranks], metadata, strict=True)
        ]
