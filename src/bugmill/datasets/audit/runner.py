"""Runs the auditor of a snapshot's task."""

from dataclasses import replace

from bugmill import tasks
from bugmill.common import progress
from bugmill.datasets.audit.auditor import Auditor
from bugmill.datasets.audit.data import AuditData
from bugmill.datasets.audit.duplicates import PairsAuditor, RetrievalAuditor
from bugmill.datasets.audit.results import AuditResult, Finding
from bugmill.datasets.audit.triage import TriageAuditor
from bugmill.snapshot import Snapshot

AUDITORS: dict[str, type[Auditor]] = {
    tasks.TRIAGE.name: TriageAuditor,
    tasks.PAIRS.name: PairsAuditor,
    tasks.RETRIEVAL.name: RetrievalAuditor,
}


def audit_snapshot(snapshot: Snapshot) -> AuditResult:
    """Audit `snapshot`. If it has folds and none is selected, audit the first."""
    if snapshot.manifest["folds"] and snapshot.fold is None:
        snapshot = replace(snapshot, fold=1)
    data = AuditData(snapshot)
    auditor = AUDITORS[snapshot.task](data)
    checks = auditor.list_checks()
    findings: list[Finding] = []
    with progress.track_step("Auditing", total=len(checks)) as step:
        for check in checks:
            findings += check()
            step.advance()
        baselines = tuple(auditor.score_baselines())
    notes = tuple(snapshot.manifest["notes"])
    return AuditResult(snapshot.hash, snapshot.task, snapshot.fold, tuple(findings), baselines, notes)
