"""The schema of a paper's protocol file."""

import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from bugmill.errors import UsageError

PAPER_CONDITION = "paper"
"""The name of the condition that follows the paper."""


class Experiment(NamedTuple):
    """One row of a report's table: the names of a dataset, a condition and a method in the protocol."""

    dataset: str
    condition: str
    method: str

    @property
    def snapshot_key(self) -> "SnapshotKey":
        return SnapshotKey(self.dataset, self.condition)


class SnapshotKey(NamedTuple):
    """Each dataset is built into one snapshot for each condition."""

    dataset: str
    condition: str


class _StrictStruct(msgspec.Struct, forbid_unknown_fields=True):
    pass


class Fallback(_StrictStruct):
    """Overrides for a file that lacks the data for the paper's split, and the note that tables then show."""

    build_options: dict[str, Any]
    note: str


class Dataset(_StrictStruct):
    title: str
    file_names: list[str]
    """The accepted names of its file, without extensions, in order of preference."""
    build_options: dict[str, Any]
    """Keywords of `bugmill.build`. They must include `recipe` and `split`."""
    multipart: bool = False
    """Whether `file_names` are prefixes, and all matching files of one directory are imported."""
    column_map: dict[str, str] = {}
    """As `map` of `bugmill.import_`."""
    fixed_values: dict[str, str] = {}
    """As `set` of `bugmill.import_`."""
    fallback: Fallback | None = None
    notes: dict[str, str] = {}
    """By condition, a note for the tables that have that condition."""


class Condition(_StrictStruct):
    """A variation in how every dataset is built. `build_options` override those of the dataset."""

    title: str
    build_options: dict[str, Any] = {}


class Method(_StrictStruct):
    """A model with its options."""

    title: str
    model: str
    preset: str | None = None
    settings: dict[str, Any] = {}
    weights: str | None = None
    """The kind of its pretrained embedding. Skip-gram is the stand-in if the user does not supply those."""
    embedding: str | None = None
    dataset_settings: dict[str, dict[str, Any]] = {}
    """By dataset, overrides of `settings`."""


class TableSpec(_StrictStruct):
    """A table with a row for each combination of its `datasets`, `methods` and `conditions`."""

    name: str
    title: str
    datasets: list[str]
    methods: list[str]
    conditions: list[str] = msgspec.field(default_factory=lambda: [PAPER_CONDITION])
    notes: list[str] = []
    published_results: dict[str, dict[str, list[float]]] = {}
    """By dataset and method, in percent, in the order of `Protocol.metrics`. `nan` is a missing value."""
    show_mean: bool = False
    """Whether to append each method's mean over the datasets."""

    def iterate_experiments(self) -> Iterator[Experiment]:
        for dataset in self.datasets:
            for method in self.methods:
                for condition in self.conditions:
                    yield Experiment(dataset, condition, method)


class SignificanceTestSpec(_StrictStruct):
    """`methods` to test against each other on each of the `datasets`."""

    datasets: list[str]
    methods: list[str]
    published_findings: dict[str, dict[str, str]] = {}
    """The paper's significant differences, by dataset and metric."""


class Protocol(_StrictStruct):
    title: str
    task: str
    metrics: list[str]
    headline_metrics: list[str]
    """The `metrics` that are printed and tested."""
    folds: int
    repeats: int
    quick_repeats: int
    repeats_note: str
    """A note for every table. `{folds}` and `{repeats}` are replaced by the numbers that ran."""
    weight_titles: dict[str, str]
    """The title of each kind of pretrained embedding that the methods use."""
    datasets: dict[str, Dataset]
    conditions: dict[str, Condition]
    methods: dict[str, Method]
    tables: list[TableSpec]
    quick_methods: dict[str, dict[str, list[str]]]
    """The methods that `--quick` runs, by condition and dataset."""
    build_options: dict[str, Any] = {}
    """Keywords of `bugmill.build` for every dataset."""
    significance_tests: list[SignificanceTestSpec] = []
    omitted: dict[str, str] = {}
    """The reason for each part of the paper that is never reproduced."""

    def list_experiments(self) -> list[Experiment]:
        """Return each experiment of any table once."""
        experiments = (experiment for table in self.tables for experiment in table.iterate_experiments())
        return list(dict.fromkeys(experiments))

    def get_build_options(self, key: SnapshotKey) -> dict[str, Any]:
        dataset, condition = self.datasets[key.dataset], self.conditions[key.condition]
        return self.build_options | dataset.build_options | condition.build_options

    def format_snapshot_title(self, key: SnapshotKey) -> str:
        return self.append_condition_title(self.datasets[key.dataset].title, key.condition)

    def append_condition_title(self, title: str, condition: str) -> str:
        return title if condition == PAPER_CONDITION else f"{title}, {self.conditions[condition].title}"


def load_protocol(study: str) -> Protocol:
    """Return the protocol in the file `<study>.toml`. Raises `UsageError` if there is none."""
    files = {file.stem: file for file in sorted(Path(__file__).parent.glob("*.toml"))}
    if study not in files:
        raise UsageError(f"There is no study {study!r} to reproduce; choose {' or '.join(files)}.")
    return msgspec.convert(tomllib.loads(files[study].read_text("utf-8")), Protocol)
