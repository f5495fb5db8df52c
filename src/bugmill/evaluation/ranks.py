"""The rank from which top-k accuracy, recall at k and the reciprocal rank are all computed."""

import math
from collections.abc import Iterable, Sequence


def find_first_relevant_rank(ranking: Sequence[str], relevant: Iterable[str | None]) -> float:
    """Return the best rank, counted from 1, that one of `relevant` has in `ranking`, or infinity for none."""
    return min((ranking.index(item) + 1 for item in relevant if item in ranking), default=math.inf)
