"""Rendering the report's template."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from bugmill.evaluation.comparison.notes import merge_notes
from bugmill.evaluation.metrics import LOWER_IS_BETTER_METRICS
from bugmill.evaluation.registry import TASK_EVALUATORS
from bugmill.evaluation.report.entry import ReportEntry, list_baseline_entries
from bugmill.evaluation.report.plots import PLOT_FUNCTIONS
from bugmill.snapshot import Snapshot
from bugmill.version import __version__


@dataclass(frozen=True)
class ReportSection:
    """The part of the report about one task."""

    task: str
    snapshot: Path | None = None
    results: Sequence[tuple[Path, Path]] = ()
    """The directory of each model, with that of its result."""
    missing: dict[str, str] = field(default_factory=dict)
    """Why a model or the whole task was not run, by its name."""


def render_report(
    sections: Sequence[ReportSection], projects: Sequence[dict[str, Any]], warnings: Sequence[str]
) -> str:
    """Return the HTML. `projects` has each project's statistics, and `warnings` are shown at the top."""
    environment = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["format_count"] = "{:,}".format
    environment.filters["format_percent"] = lambda proportion: f"{100 * proportion:.1f}"
    environment.globals["lower_is_better_metrics"] = LOWER_IS_BETTER_METRICS
    return environment.get_template("report.html.jinja").render(
        sections=[_build_section_context(section) for section in sections],
        projects=projects,
        warnings=warnings,
        version=__version__,
    )


def _build_section_context(section: ReportSection) -> dict[str, Any]:
    presentation = TASK_EVALUATORS[section.task].presentation
    model_entries = [ReportEntry.read(model_path, result_path) for model_path, result_path in section.results]
    all_entries = [*model_entries, *list_baseline_entries(model_entries)]
    listed_names = {*section.missing, *(entry.name for entry in all_entries)}
    plots = [PLOT_FUNCTIONS[name](all_entries) for name in presentation.plot_names] if model_entries else []
    return {
        "task": section.task,
        "presentation": presentation,
        "snapshot_name": section.snapshot and section.snapshot.name,
        "manifest": section.snapshot and Snapshot.open(section.snapshot).manifest,
        "model_entries": model_entries,
        "all_entries": all_entries,
        "missing_baselines": {
            name: reason
            for entry in model_entries
            for name, reason in entry.result.get("missing_baselines", {}).items()
            if name not in listed_names
        },
        "notes": merge_notes([(("", entry.name), entry.result["notes"]) for entry in model_entries]),
        "plots": [plot for plot in plots if plot],
        "missing": section.missing,
    }
