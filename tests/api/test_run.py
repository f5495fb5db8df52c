import sys

import pytest

import bugmill
from bugmill.datasets.synthetic import generate_reports
from bugmill.deployment.manifest import DeploymentManifest
from bugmill.deployment.tasks import RUN_TASKS
from tests.deployment import runs
from tests.deployment.runs import ParsedPage, write_minimal_table


def read_modification_times(run_path):
    paths = (path for name in ("models", "results") for path in (run_path / name).rglob("*"))
    return {path: path.stat().st_mtime_ns for path in paths}


@pytest.mark.slow
def test_run_reports_every_model_and_a_second_run_rewrites_none(serve, tmp_path):
    reports = list(generate_reports(800))
    tracker = serve(reports, "jira")
    options = {"projects": ["alpha"], "epochs": 1, "encoder": "none"}
    result = bugmill.run(tracker.url, tmp_path, **options)
    assert result.complete
    model_names = {task.task: tuple(model.model for model in task.results) for task in result.tasks}
    assert model_names == {name: task.model_names for name, task in RUN_TASKS.items()}
    assert result.harvested[0].reports == sum(report.project == "ALPHA" for report in reports)
    page, top_1 = ParsedPage(result.report), result.tasks[0].results[0].metrics["top_1"]
    assert top_1 > 0.3
    assert f"{100 * top_1:.1f}" in page.text
    assert page.urls and all(url.startswith("data:image") for url in page.urls)

    modification_times = read_modification_times(tmp_path)
    assert bugmill.run(tracker.url, tmp_path, **options).tasks == result.tasks
    assert read_modification_times(tmp_path) == modification_times


@pytest.mark.slow
@pytest.mark.parametrize("dialect", ["jira", "bugzilla"])
def test_run_on_a_small_tracker_links_duplicates_and_drops_hidden_reports(serve, tmp_path, dialect):
    reports = list(generate_reports(12))
    tracker, expected = serve(reports, dialect), reports[3]
    with runs.patch_to_train_only_rankers():
        bugmill.run(tracker.url, tmp_path, encoder="none")
        advisor, query = bugmill.Advisor(tmp_path), {"summary": expected.summary}
        first = advisor.suggest(query).duplicates[0]
        url_path = f"/browse/{expected.key}" if dialect == "jira" else f"/show_bug.cgi?id={expected.id}"
        assert first.url == tracker.url.rstrip("/") + url_path
        tracker.hide_report(expected.id)
        bugmill.run(tracker.url, tmp_path, encoder="none")
    assert first.key not in [duplicate.key for duplicate in advisor.suggest(query, top=50).duplicates]


def test_run_with_too_few_labels_deploys_a_duplicate_search_with_default_weights(tmp_path):
    """The only test of `run` and `suggest` together that is not marked slow."""
    rows = runs.generate_rows(12)
    result = runs.run_on_rows(rows, tmp_path / "run", link=runs.LINK)
    assert list(result.in_use) == ["retrieval"] and result.in_use["retrieval"].has_default_weights
    suggestion = bugmill.suggest(tmp_path / "run", summary=rows[3]["summary"])
    assert suggestion.duplicates[0].url == runs.LINK.format(key=rows[3]["key"])
    assert not suggestion.fixers and "No fixers" in suggestion.notes[0]
    batch = bugmill.suggest(tmp_path / "run", key=[rows[5]["key"], "ALPHA-999"])
    assert [suggestion.summary for suggestion in batch.suggestions] == [rows[5]["summary"]]
    assert [problem.where for problem in batch.problems] == ["report ALPHA-999"]


@pytest.mark.slow
def test_run_is_incomplete_if_no_task_has_enough_reports(tmp_path):
    result = bugmill.run(write_minimal_table(tmp_path / "bugs", 3), tmp_path / "run", encoder="none")
    assert not result.complete
    assert [list(task.missing) for task in result.tasks] == [["triage"], ["pairs"], ["retrieval"]]


@pytest.mark.slow
def test_run_accepts_one_project_as_a_string(tmp_path):
    table_file = write_minimal_table(tmp_path / "bugs", 3, "ALPHA")
    for projects in ("ALPHA", ["ALPHA"]):
        result = bugmill.run(table_file, tmp_path / "run", projects=projects, encoder="none")
        assert "ALPHA" in ParsedPage(result.report).text


def test_run_names_a_missing_library_before_collecting(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "Stemmer", None)
    with pytest.raises(bugmill.BugmillError, match=r"Stemmer.*bugmill\[all\]"):
        bugmill.run(write_minimal_table(tmp_path / "bugs", 3), tmp_path / "run")
    assert not (tmp_path / "run").exists()


@pytest.mark.slow
def test_without_gensim_run_uses_random_embeddings_and_other_commands_fail(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "gensim", None)
    table_file = write_minimal_table(tmp_path / "bugs", 200)
    result = bugmill.run(table_file, tmp_path / "run", epochs=1, encoder="none")
    triage = result.tasks[0]
    [cnn_path] = [model.model_path for model in triage.results if model.model == "cnn"]
    assert cnn_path.name == "cnn-epochs1-random"
    assert bugmill.load_model(cnn_path).reader.embedding_kind == "random"
    [warning] = result.warnings
    assert "gensim" in warning and "started at random" in ParsedPage(result.report).text
    assert DeploymentManifest.read(tmp_path / "run").warnings == []
    with pytest.raises(bugmill.BugmillError, match=r"gensim.*--embedding random"):
        bugmill.train(triage.snapshot, tmp_path / "model", model="cnn")
    grid = {"snapshots": str(triage.snapshot), "models": ["recent", "cnn"]}
    with pytest.raises(bugmill.BugmillError, match=r'gensim.*embeddings = "random"'):
        bugmill.sweep(grid, tmp_path / "sweep", jobs=1)
    assert bugmill.sweep(grid | {"models": "recent"}, tmp_path / "sweep", jobs=1).ran == 1
