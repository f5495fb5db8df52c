"""Seeded fault injection."""

import random
from collections import Counter
from dataclasses import dataclass

FAULTS = ("throttled", "throttled-no-header", "error", "disconnect", "short-page", "html", "timeout")
"""429 with and without Retry-After; a 5xx; a dropped connection; a page of a few rows; a proxy's HTML with
status 200; a gateway timeout, only on a page of more than `TIMEOUT_FAULT_ROWS` reports."""

TIMEOUT_FAULT_ROWS = 20


@dataclass(frozen=True)
class Faults:
    seed: int = 0
    rate: float = 0.1
    kinds: tuple[str, ...] = FAULTS
    max_consecutive: int = 2
    """The limit on consecutive faults of an identical request, so that a client that retries succeeds."""


class FaultInjector:
    """Chooses each request's fault from the seed and the request alone, independently of arrival order."""

    def __init__(self):
        self.pending_faults = []
        self.attempt_counts, self.consecutive_faults = Counter(), Counter()

    def inject_fault(self, kind, times, path):
        if kind not in FAULTS:
            raise ValueError(f"{kind!r} is not one of {FAULTS}")
        self.pending_faults += [(kind, path)] * times

    def choose_fault(self, request, faults):
        """Return the kind of fault or None, and a random value in [0, 1) that parameterizes it."""
        for kind, path in self.pending_faults:
            if path in request.path:
                self.pending_faults.remove((kind, path))
                return kind, 0.6
        if faults is None:
            return None, 0.0
        request_key = (request.target, request.body)
        self.attempt_counts[request_key] += 1
        generator = random.Random(f"{faults.seed} {request_key} {self.attempt_counts[request_key]}")
        if (
            generator.random() >= faults.rate
            or self.consecutive_faults[request_key] >= faults.max_consecutive
        ):
            self.consecutive_faults[request_key] = 0
            return None, 0.0
        self.consecutive_faults[request_key] += 1
        return generator.choice(faults.kinds), generator.random()
