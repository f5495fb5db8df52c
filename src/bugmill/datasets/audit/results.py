"""The result types of an audit. Their fields are the members of `bugmill audit --json`."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice

from bugmill.datasets.arrays import Mask

MAX_EXAMPLES = 5


@dataclass(frozen=True)
class Finding:
    """`count` of the `total` rows or reports that a check examined match the description in `meaning`.

    `fault` is true if that invalidates the dataset. Other findings are informational.
    """

    check: str
    count: int
    total: int
    fault: bool
    meaning: str
    examples: tuple[str, ...] = ()

    @classmethod
    def from_mask(
        cls, check: str, mask: Mask, meaning: str, examples: Iterable[str] = (), *, is_fault: bool = True
    ) -> "Finding":
        """Count the true entries of `mask`. If there is none, the finding is no fault."""
        count = int(mask.sum())
        return cls(
            check, count, len(mask), is_fault and count > 0, meaning, tuple(islice(examples, MAX_EXAMPLES))
        )


@dataclass(frozen=True)
class BaselineScore:
    """The test `score`, from 0 to 1, of a `rule` that reads no text. Any fitting uses the training rows."""

    name: str
    metric: str
    score: float
    rule: str


@dataclass(frozen=True)
class AuditResult:
    """Every check's finding, including those with a count of 0, and the trivial baselines (`shortcuts`)."""

    snapshot: str
    task: str
    fold: int | None
    findings: tuple[Finding, ...]
    shortcuts: tuple[BaselineScore, ...]
    notes: tuple[str, ...]

    @property
    def faults(self) -> tuple[Finding, ...]:
        return tuple(finding for finding in self.findings if finding.fault)
