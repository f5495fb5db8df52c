"""The report of a run: one self-contained HTML page, rendered only from saved snapshots and results."""

from bugmill.evaluation.report.page import ReportSection, render_report

__all__ = ["ReportSection", "render_report"]
