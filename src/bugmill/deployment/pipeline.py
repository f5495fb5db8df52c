"""The sequence of stages of `run` and `demo`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from bugmill.datasets import synthetic
from bugmill.deployment.collection import HarvestOptions, Inputs, collect_reports
from bugmill.deployment.manifest import DeployedModel, DeploymentManifest, TaskSummary
from bugmill.deployment.models import TaskResult
from bugmill.deployment.plan import Plan
from bugmill.deployment.refresh import RefreshResult, refresh_run
from bugmill.deployment.run_directory import RunDirectory
from bugmill.deployment.statistics import read_sources
from bugmill.errors import UsageError
from bugmill.formats.files import ImportSettings
from bugmill.formats.record import make_report_version
from bugmill.warehouse import Warehouse
from bugmill.warehouse.ingestion.harvesting import HarvestResult
from bugmill.warehouse.ingestion.importing import ImportResult

DEMO_REPORT_COUNT = 1000


@dataclass(frozen=True)
class RunResult:
    """The result of `run` or `demo`."""

    report: Path
    """The path of `report.html`."""
    tasks: tuple[TaskResult, ...]
    harvested: tuple[HarvestResult, ...] = ()
    imported: ImportResult | None = None
    in_use: dict[str, DeployedModel] = field(default_factory=dict)
    """By task, the deployed model and why it was selected."""
    warnings: tuple[str, ...] = ()
    summaries: tuple[TaskSummary, ...] = ()
    """The score table of each task, with its baselines."""

    @property
    def complete(self) -> bool:
        """Whether every report was collected and at least one task had enough data."""
        is_collected = all(result.complete for result in (*self.harvested, self.imported) if result)
        return is_collected and any(task.results for task in self.tasks)


def execute_run(
    run: RunDirectory,
    inputs: Inputs,
    plan: Plan,
    harvest_options: HarvestOptions,
    create_import_settings: Callable[[], ImportSettings],
) -> RunResult:
    """Collect `inputs` into `run` and refresh it. See `collect_reports` for the last two parameters."""
    with _open_run(run, is_generated=False):
        collected = collect_reports(run, inputs, plan.projects or (), harvest_options, create_import_settings)
        refreshed = refresh_run(run, plan, collected.list_warnings(), collected.url_schemes)
    return _create_result(run, refreshed, collected.harvested, collected.imported)


def execute_demo(run: RunDirectory, plan: Plan) -> RunResult:
    """Store generated reports in `run` and refresh it."""
    with _open_run(run, is_generated=True):
        # A finished demo keeps its reports, because another release may generate others with the same ids.
        if not run.report_file.is_file():
            with Warehouse(run.warehouse_path).open_writer() as writer:
                writer.write(map(make_report_version, synthetic.generate_reports(DEMO_REPORT_COUNT)))
        refreshed = refresh_run(run, plan, (), {})
    return _create_result(run, refreshed, (), None)


@contextmanager
def _open_run(run: RunDirectory, *, is_generated: bool) -> Iterator[None]:
    """Lock `run`. Before anything changes, reject an unreadable manifest and reports of the other kind."""
    with run.lock():
        if Warehouse(run.warehouse_path).file.is_file():
            DeploymentManifest.find_in_run(run.path)
            sources = read_sources(run.warehouse_path)
            if any((source == synthetic.SOURCE) != is_generated for source in sources):
                stored_kind, new_kind = ("real", "generated") if is_generated else ("generated", "real")
                raise UsageError(
                    f"{run.path} holds {stored_kind} reports, which cannot be mixed with {new_kind} ones; "
                    "choose a new directory."
                )
        with run.maintain_outputs():
            yield


def _create_result(
    run: RunDirectory,
    refreshed: RefreshResult,
    harvested: tuple[HarvestResult, ...],
    imported: ImportResult | None,
) -> RunResult:
    return RunResult(
        report=run.report_file,
        tasks=refreshed.tasks,
        harvested=harvested,
        imported=imported,
        in_use=refreshed.manifest.models,
        warnings=refreshed.warnings,
        summaries=tuple(refreshed.manifest.results),
    )
