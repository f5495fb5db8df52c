"""The table of everything in a paper that was not reproduced, with the reasons."""

from collections.abc import Iterator, Mapping

from bugmill.evaluation.tables import Column, Table
from bugmill.experiments.reproduction.datasets import PreparedDatasets, get_fallback_note
from bugmill.experiments.reproduction.plan import Plan
from bugmill.experiments.reproduction.protocol import Experiment, Protocol

_Omission = tuple[str, str]
"""What was omitted, and why."""


def build_omissions_table(plan: Plan, datasets: PreparedDatasets, errors: Mapping[Experiment, str]) -> Table:
    """Return the table `not-rerun`. `errors` has a message for each experiment with a failed trial."""
    experiments_by_reason: dict[str, list[Experiment]] = {}
    for experiment in plan.protocol.list_experiments():
        if reason := _get_omission_reason(experiment, plan, datasets, errors):
            experiments_by_reason.setdefault(reason, []).append(experiment)
    rows = [
        (description, reason)
        for reason, experiments in experiments_by_reason.items()
        for description in _describe_experiments(plan.protocol, experiments)
    ]
    rows += _list_missing_weights(plan)
    rows += _list_changed_splits(plan, datasets)
    rows += plan.protocol.omitted.items()
    return Table("not-rerun", "Not rerun", [Column("What"), Column("Why")], rows)


def _get_omission_reason(
    experiment: Experiment, plan: Plan, datasets: PreparedDatasets, errors: Mapping[Experiment, str]
) -> str | None:
    if experiment.dataset not in datasets.files:
        return f"No file named like {plan.protocol.datasets[experiment.dataset].file_names[0]} was supplied."
    if experiment in errors:
        return f"A run failed: {errors[experiment]}"
    return plan.get_exclusion_reason(experiment) or datasets.missing_reasons.get(experiment.snapshot_key)


def _describe_experiments(protocol: Protocol, experiments: list[Experiment]) -> Iterator[str]:
    """Describe `experiments` briefly: as whole datasets, else as whole snapshots, else by method."""
    other_experiments = set(protocol.list_experiments()) - set(experiments)
    other_datasets = {experiment.dataset for experiment in other_experiments}
    other_keys = {experiment.snapshot_key for experiment in other_experiments}
    if titles := [dataset.title for name, dataset in protocol.datasets.items() if name not in other_datasets]:
        yield "; ".join(titles)
    for key in dict.fromkeys(experiment.snapshot_key for experiment in experiments):
        if key in other_keys:
            methods = (experiment.method for experiment in experiments if experiment.snapshot_key == key)
            method_titles = "; ".join(protocol.methods[method].title for method in methods)
            yield f"{protocol.format_snapshot_title(key)}: {method_titles}"
        elif key.dataset in other_datasets:
            yield protocol.format_snapshot_title(key)


def _list_missing_weights(plan: Plan) -> list[_Omission]:
    return [
        (
            f"{title}'s published weights, and the tests between them and the others",
            f"Not supplied with --{kind}; skip-gram stands in.",
        )
        for kind, title in plan.protocol.weight_titles.items()
        if kind not in plan.weight_paths
    ]


def _list_changed_splits(plan: Plan, datasets: PreparedDatasets) -> list[_Omission]:
    notes_by_description = {
        f"{plan.protocol.datasets[key.dataset].title}, split as in the paper": note
        for key, snapshot in datasets.snapshots.items()
        if (note := get_fallback_note(plan, key, snapshot))
    }
    return list(notes_by_description.items())
