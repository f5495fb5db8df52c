"""Write `VERSION.tar.xz`: what this release stores from generated reports, and what it reads back.

When a release changes a stored format, set its version number and run `python -m tests.stored.archive`.
That needs gensim and the default sentence encoder. An archive is never regenerated.

    warehouse, TASK, models/TASK/NAME   every model that needs no download, with its snapshot
    encoder-models/dense                a model that needs the sentence encoder
    results, comparison, sweep          of triage models on the snapshot `triage`
    vectors.npz                         word vectors of that snapshot
    run                                 a whole run on the loopback tracker, with the sentence encoder
    harvested                           a warehouse with one harvest of each tracker dialect
    tracker-reports.json                the reports that those trackers served
    expected.json                       the values of `observations.py`
"""

import argparse
import json
import os
import tarfile
import tempfile
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from unittest.mock import patch

import msgspec

import bugmill
from bugmill.datasets.synthetic import generate_reports
from bugmill.embeddings.word_vectors import WordVectors
from bugmill.formats.record import make_report_version
from bugmill.models import registry
from bugmill.models.settings import flatten_settings
from bugmill.models.training import train_model
from bugmill.snapshot import Snapshot
from bugmill.warehouse import Warehouse
from tests.stored import observations
from tests.stored.observations import TASKS, hash_rows, predict_scores
from tests.tracker import Tracker

SMALL_SETTINGS = {"dimensions": 6, "filters": 4, "buckets": 8, "hidden": 16, "units": 4, "epochs": 2}
VECTOR_SETTINGS = {"dimensions": 6}

REPORT_COUNT = 200
RUN_REPORT_COUNT = 240
HARVEST_REPORT_COUNT = 8
NEW_REPORT_COUNT = 10
"""How many reports follow the run's in `tracker-reports.json`, for a refresh."""

TRACKER_TIME = datetime(2021, 1, 1, tzinfo=UTC)
"""The trackers' clock, so that the cursors do not depend on the date."""

RUN_PORT = 18730
DIALECT_PORTS = {
    "jira": 18731,
    "jira-cloud": 18732,
    "bugzilla": 18733,
    "mozilla": 18734,
    "redhat": 18735,
    "bugzilla-pages": 18736,
}
"""A source's name includes its port, so a harvest resumes only on the same one. These are not ephemeral."""

SWEEP_GRID = {"models": ["svm", "cnn"], "seeds": [0, 1]}


def select_small_settings(task, name):
    """Return those of `SMALL_SETTINGS` that the model has."""
    known = flatten_settings(registry.load_model_class(task, name).defaults)
    return {key: value for key, value in SMALL_SETTINGS.items() if key in known}


def train_small_model(snapshot, out, *, model, **options):
    settings = select_small_settings(Snapshot.open(snapshot).task, model)
    return bugmill.train(snapshot, out, model=model, **options | {"set": settings, "epochs": None})


def train_small_run_model(snapshot, out, model_name, options):
    settings = select_small_settings(snapshot.task, model_name)
    return train_model(snapshot, out, model_name, replace(options, settings=settings, epochs=None))


def start_tracker(reports, dialect, port, time=TRACKER_TIME):
    """Start a loopback tracker whose clock reads `time`."""
    tracker = Tracker(reports, dialect, port=port, robots=None, anonymous_per_minute=None)
    tracker.advance_clock((time - tracker.get_current_time()).total_seconds())
    return tracker


def describe_tables(tables):
    return {
        name: [table.column_names, hash_rows(table.to_pylist(), table.column_names)]
        for name, table in tables.items()
    }


def write_models(directory):
    """Write the main warehouse, its snapshots and every model. Return their entries of `expected.json`."""
    with Warehouse(directory / "warehouse").open_writer() as writer:
        writer.write(map(make_report_version, generate_reports(REPORT_COUNT)))
    expected = {"models": {}, "encoder_models": {}}
    for task in TASKS:
        bugmill.build(task, directory / "warehouse", directory / task)
        for name in sorted(registry.MODELS[task].keys() - {"dense"}):
            model_path = directory / "models" / task / name
            train_small_model(directory / task, model_path, model=name, encoder="none")
            expected["models"][f"{task}/{name}"] = predict_scores(model_path, directory / task)
    dense_path = bugmill.train(
        directory / "retrieval", directory / "encoder-models/dense", model="dense"
    ).path
    expected["encoder_models"]["retrieval/dense"] = predict_scores(dense_path, directory / "retrieval")
    return expected | {"tables": describe_tables(observations.read_tables(directory))}


def write_experiments(directory):
    """Write results, their comparison, a sweep and word vectors. Return their entries of `expected.json`."""
    snapshot = directory / "triage"
    for name in ("ranker", "svm", "recent"):
        bugmill.evaluate(directory / "models/triage" / name, snapshot, directory / "results" / name)
    bugmill.compare(directory / "results", directory / "comparison")
    grid = SWEEP_GRID | {"settings": {"cost": 2} | select_small_settings("triage", "cnn")}
    assert bugmill.sweep(grid | {"snapshots": str(snapshot)}, directory / "sweep", jobs=1).complete
    vectors = WordVectors.load(bugmill.vectors(snapshot, directory / "vectors.npz", set=VECTOR_SETTINGS).path)
    first_words = list(vectors.vocabulary.ids_by_word.items())[:10]
    return {
        "sweep_grid": grid,
        "vectors": {word: vectors.matrix[number - 1].tolist() for word, number in first_words},
    }


def write_harvests(directory, reports):
    """Write the warehouse `harvested`. Return its entries of `expected.json`."""
    for dialect, port in DIALECT_PORTS.items():
        with start_tracker(reports[:HARVEST_REPORT_COUNT], dialect, port) as tracker:
            assert bugmill.harvest(tracker.url, directory / "harvested", rate=1000).complete
    return {"harvests": {"ports": DIALECT_PORTS, "report_count": HARVEST_REPORT_COUNT}}


def write_run(directory, reports):
    """Write the run. Return its entries of `expected.json`."""
    run = directory / "run"
    with (
        start_tracker(reports[:RUN_REPORT_COUNT], "jira", RUN_PORT) as tracker,
        # The default networks take 11 MB.
        patch("bugmill.deployment.models.train_model", train_small_run_model),
        # So that the rankers store a projection of the encoder's vectors with this few reports.
        patch("bugmill.models.similarity.projection.MIN_WHITENING_REPORTS", 100),
    ):
        result = bugmill.run(tracker.url, run)
    assert result.complete and not result.warnings, result.warnings
    scores = {
        each.model_path.relative_to(run / "models").as_posix(): predict_scores(each.model_path, task.snapshot)
        for task in result.tasks
        for each in task.results
    }
    suggest = partial(observations.suggest_probabilities, bugmill.Advisor(run))
    suggestions = [[query, suggest(query)] for query in make_queries(reports)]
    entries = {"port": RUN_PORT, "report_count": RUN_REPORT_COUNT, "models": scores}
    return {"run": entries | {"suggestions": suggestions}}


def make_queries(reports):
    """Return two keys of the run's reports, a whole new report and a summary alone."""
    first, second = reports[RUN_REPORT_COUNT : RUN_REPORT_COUNT + 2]
    whole = {"summary": first.summary, "description": first.description, "reporter": first.reporter}
    keys = [report.key for report in reports[RUN_REPORT_COUNT - 2 : RUN_REPORT_COUNT]]
    return [*keys, whole, {"summary": second.summary}]


def write_contents(directory):
    reports = list(generate_reports(RUN_REPORT_COUNT + NEW_REPORT_COUNT))
    (directory / "tracker-reports.json").write_bytes(msgspec.json.encode(reports))
    expected = write_harvests(directory, reports) | write_run(directory, reports)
    expected |= write_models(directory) | write_experiments(directory)
    expected["harvested_tables"] = describe_tables(observations.read_harvested_tables(directory))
    (directory / "expected.json").write_text(json.dumps(expected))


def pack_directory(directory, archive_path):
    """Write the files of `directory`, without their owners and times, to the new file `archive_path`."""
    files = [file for file in directory.rglob("*") if file.is_file() and file.suffix != ".lock"]
    if leaking := [file for file in files if bytes(directory) in file.read_bytes()]:
        raise SystemExit(f"These files contain the absolute path {directory}: {leaking}")
    with tarfile.open(archive_path, "x:xz", preset=9) as archive:
        # Files of one name are alike, so this order compresses best.
        for file in sorted(files, key=lambda file: (file.suffix, file.name, file)):
            member = tarfile.TarInfo(file.relative_to(directory).as_posix())
            member.size = file.stat().st_size
            with file.open("rb") as stream:
                archive.addfile(member, stream)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("output_directory", nargs="?", type=Path, default=Path(__file__).parent)
    archive_path = parser.parse_args().output_directory / f"{bugmill.__version__}.tar.xz"
    if archive_path.exists():
        raise SystemExit(f"{archive_path} exists; set the new release's version number first.")
    with tempfile.TemporaryDirectory() as contents, tempfile.TemporaryDirectory() as cache:
        os.environ["BUGMILL_CACHE"] = cache
        write_contents(Path(contents))
        pack_directory(Path(contents), archive_path)


if __name__ == "__main__":
    main()
