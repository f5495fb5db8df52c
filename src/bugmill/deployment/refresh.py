"""The stages of a run after collection: build, train, evaluate, deploy and report.

The libraries of a stage are imported when it starts, so that invalid input is rejected without delay.
"""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace

from bugmill.common.filesystem import write_private_file
from bugmill.datasets import synthetic
from bugmill.deployment import repair
from bugmill.deployment.links import get_url_scheme, infer_url_templates
from bugmill.deployment.manifest import ALL_SOURCES, DeployedModel, DeploymentManifest, TaskSummary
from bugmill.deployment.models import TaskResult, ensure_model, train_and_evaluate
from bugmill.deployment.plan import ModelId, Plan
from bugmill.deployment.promotion import select_model_to_deploy
from bugmill.deployment.run_directory import RunDirectory
from bugmill.deployment.snapshots import SnapshotBuild, build_task_snapshot
from bugmill.deployment.statistics import (
    describe_unrecognized_resolutions,
    read_source_formats,
    summarize_projects,
)
from bugmill.deployment.tasks import RUN_TASKS, SERVED_MODEL, DeploymentPolicy
from bugmill.errors import FormatError
from bugmill.models import serialization
from bugmill.snapshot import Snapshot

_GENERATED_DATA_WARNING = (
    "These reports are generated. The figures show that bugmill works, not how it does on a real project."
)
_DEFAULT_WEIGHTS_REASON = (
    "It has default weights and approximate probabilities, because too few duplicates are known."
)
_MANIFEST_REBUILT_HINT = (
    "{file} was missing or damaged, so it was rebuilt with the newest models. If it stored a link to the "
    "tracker, set that again with `bugmill run --link URL`."
)


@dataclass(frozen=True)
class RefreshResult:
    """The results of each task, the manifest that was written, and the `warnings` for the operator."""

    tasks: tuple[TaskResult, ...]
    manifest: DeploymentManifest
    warnings: tuple[str, ...]


def refresh_run(
    run: RunDirectory, plan: Plan, collection_warnings: Sequence[str], url_schemes: Mapping[str, str]
) -> RefreshResult:
    """Bring the snapshots, models, manifest and report of the locked `run` up to date with its warehouse.

    `collection_warnings` are stored in the manifest. `url_schemes` has the scheme of each harvested source.
    """
    manifest_hints = [_MANIFEST_REBUILT_HINT.format(file=run.manifest_file)] if _is_manifest_lost(run) else []
    builds, manifest = _build_snapshots(run, plan, url_schemes)
    tasks = tuple(train_and_evaluate(run, plan, task, builds[task.name]) for task in RUN_TASKS.values())
    usable_models, repair_hints = _verify_deployed_models(run, plan, manifest.models)
    manifest = _deploy_models(run, plan, replace(manifest, models=usable_models), tasks, builds)

    used_models = _list_used_models(tasks, manifest)
    plan_warnings = plan.list_warnings(used_models)
    is_generated = any(project.source == synthetic.SOURCE for project in manifest.projects)
    data_warnings = [_GENERATED_DATA_WARNING] if is_generated else []
    warnings = [*data_warnings, *collection_warnings, *plan_warnings]
    manifest = replace(manifest, warnings=warnings, results=_summarize_tasks(tasks))
    manifest.write(run.path)

    hints = [*manifest_hints, *plan.list_hints(used_models), *repair_hints]
    if resolution_warning := describe_unrecognized_resolutions(run.warehouse_path, plan.projects):
        hints.append(f"{resolution_warning} The run's warehouse is {run.warehouse_path}.")
        warnings = [*warnings, resolution_warning]
    write_private_file(run.report_file, _render_report(tasks, manifest, warnings).encode())
    run.remove_checkpoints()
    return RefreshResult(tasks, manifest, (*plan_warnings, *hints))


def _is_manifest_lost(run: RunDirectory) -> bool:
    has_finished_before = run.manifest_file.exists() or run.report_file.exists()
    return has_finished_before and DeploymentManifest.find_in_run(run.path) is None


def _build_snapshots(
    run: RunDirectory, plan: Plan, url_schemes: Mapping[str, str]
) -> tuple[dict[str, SnapshotBuild], DeploymentManifest]:
    """Return the snapshots by task, and the manifest with them as histories.

    An existing manifest is updated as soon as the served tasks have their snapshots, because the later stages
    may take long or be killed.
    """
    builds = {name: build_task_snapshot(run, plan, task) for name, task in RUN_TASKS.items() if task.policy}
    stored_manifest = DeploymentManifest.find_in_run(run.path)
    manifest = stored_manifest or DeploymentManifest()
    manifest = replace(
        manifest,
        selected_projects=list(plan.projects or ()),
        histories={
            task: run.get_relative_path(build.history.path) for task, build in builds.items() if build.history
        },
        projects=summarize_projects(run.warehouse_path, plan.projects),
        links=_update_links(run, manifest.links, plan.link, url_schemes),
    )
    if stored_manifest:
        manifest.write(run.path)
    for name, task in RUN_TASKS.items():
        if name not in builds:
            builds[name] = build_task_snapshot(run, plan, task)
    return builds, manifest


def _update_links(
    run: RunDirectory, stored_links: Mapping[str, str], link: str | None, url_schemes: Mapping[str, str]
) -> dict[str, str]:
    """Return the URL templates by source. A `link` of None keeps the stored one, and "" removes it."""
    stored_schemes = {source: get_url_scheme(template) for source, template in stored_links.items()}
    links = infer_url_templates(read_source_formats(run.warehouse_path), {**stored_schemes, **url_schemes})
    if user_template := stored_links.get(ALL_SOURCES) if link is None else link:
        links[ALL_SOURCES] = user_template
    return links


def _verify_deployed_models(
    run: RunDirectory, plan: Plan, deployed_models: Mapping[str, DeployedModel]
) -> tuple[dict[str, DeployedModel], list[str]]:
    """Return the models that can still serve, rebuilding results if needed, and a hint for each other."""
    usable_models, hints = {}, []
    for name, task in RUN_TASKS.items():
        if not (task.policy and (deployed := deployed_models.get(name))):
            continue
        try:
            serialization.read_model_info(run.path / deployed.model)
            if task.policy.needs_result:
                repair.ensure_result(run, run.path / deployed.model, plan.device)
        except FormatError as error:
            hints.append(f"The {name} model {deployed.model} is no longer in use: {error}")
        else:
            usable_models[name] = deployed
    return usable_models, hints


def _deploy_models(
    run: RunDirectory,
    plan: Plan,
    manifest: DeploymentManifest,
    tasks: Sequence[TaskResult],
    builds: Mapping[str, SnapshotBuild],
) -> DeploymentManifest:
    """Return `manifest` with the selected model of each served task, or the reason why it has none."""
    models, missing = {}, {}
    for task in tasks:
        if policy := RUN_TASKS[task.task].policy:
            build = builds[task.task]
            selected = _select_model(run, plan, policy, task, build, manifest.models.get(task.task))
            if selected:
                models[task.task] = selected
            if not (selected and build.history):
                missing[task.task] = task.missing.get(SERVED_MODEL) or task.missing[task.task]
    return replace(manifest, models=models, missing=missing)


def _select_model(
    run: RunDirectory,
    plan: Plan,
    policy: DeploymentPolicy,
    task: TaskResult,
    build: SnapshotBuild,
    deployed: DeployedModel | None,
) -> DeployedModel | None:
    model_paths = {result.model: result.model_path for result in task.results}
    if SERVED_MODEL in model_paths and build.snapshot:
        candidate = run.get_relative_path(model_paths[SERVED_MODEL])
        return select_model_to_deploy(run.path, deployed, candidate, build.snapshot, policy)
    if deployed and not deployed.has_default_weights:
        return deployed
    if policy.allows_default_weights and build.history and _has_creation_times(build.history):
        model = run.get_relative_path(ensure_model(run, plan, build.history, SERVED_MODEL))
        return DeployedModel(model, model, _DEFAULT_WEIGHTS_REASON, has_default_weights=True)
    return deployed


def _has_creation_times(history: Snapshot) -> bool:
    return len(history.read("reports", ["created_at"]).drop_null()) > 0


def _list_used_models(tasks: Sequence[TaskResult], manifest: DeploymentManifest) -> list[ModelId]:
    """Return the models that this refresh trained, reused or tried to train."""
    models = [
        (task.task, name) for task in tasks if task.snapshot for name in RUN_TASKS[task.task].model_names
    ]
    for task_name, deployed in manifest.models.items():
        if deployed.has_default_weights:
            models.append((task_name, SERVED_MODEL))
    return models


def _summarize_tasks(tasks: Sequence[TaskResult]) -> list[TaskSummary]:
    from bugmill.deployment.summaries import summarize_task

    return [
        summarize_task(task.task, {result.model: result.result_path for result in task.results}, task.missing)
        for task in tasks
    ]


def _render_report(tasks: Sequence[TaskResult], manifest: DeploymentManifest, warnings: Sequence[str]) -> str:
    from bugmill.evaluation.report import ReportSection, render_report

    sections = []
    for task in tasks:
        paths = [(result.model_path, result.result_path) for result in task.results]
        sections.append(ReportSection(task.task, task.snapshot, paths, task.missing))
    return render_report(sections, [asdict(project) for project in manifest.projects], warnings)
