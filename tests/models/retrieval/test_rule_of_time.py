"""Later events change no ranking, tested from the warehouse on."""

import pytest
from msgspec.structs import replace

import bugmill
from bugmill.models.rows import read_retrieval_rows
from tests.report_factories import (
    make_change,
    make_duplicate,
    make_report,
    make_time,
    make_tracker_reports,
    store_reports,
)

pytestmark = pytest.mark.slow


def remove_events_from(record, time):
    """Return `record` without the links, comments and resolution that came at or after `time`."""
    changes = tuple(
        entry for entry in record.changes if entry.changed_at < time or entry.field in ("summary", "assignee")
    )
    linked_keys = {entry.new for entry in changes if entry.field == "link"}
    if record.resolved_at and record.resolved_at >= time:
        record = replace(record, resolution="", status="Open", resolved_at=None)
    return replace(
        record,
        changes=changes,
        links=tuple(link for link in record.links if link.target_key in linked_keys),
        comments=tuple(comment for comment in record.comments if comment.created_at < time),
    )


@pytest.fixture(scope="module")
def truncation_time(generated_reports):
    """A time in the test period."""
    return generated_reports[-60].created_at


@pytest.fixture(scope="module")
def truncated_snapshot(generated_reports, generated_snapshot, truncation_time, tmp_path_factory):
    directory = tmp_path_factory.mktemp("truncated")
    records = [remove_events_from(record, truncation_time) for record in generated_reports]
    warehouse = store_reports(directory / "warehouse", records)
    return bugmill.build(
        "retrieval", warehouse, directory / "snapshot", test_from=generated_snapshot.test_from
    )


@pytest.mark.parametrize("model_name", ["ranker", "rep"])
def test_removing_later_events_changes_no_earlier_ranking(
    model_name, generated_snapshot, truncated_snapshot, truncation_time, tiny_encoder, tmp_path
):
    assert len(truncated_snapshot.read("links")) < len(generated_snapshot.read("links"))
    queries, _ = read_retrieval_rows(generated_snapshot, "test")

    def train_and_rank(snapshot):
        bugmill.train(snapshot.path, tmp_path, model=model_name, encoder=tiny_encoder, epochs=1)
        return bugmill.load_model(tmp_path).with_history(snapshot).rank(queries, 100)

    complete, truncated = train_and_rank(generated_snapshot), train_and_rank(truncated_snapshot)
    earlier_count = sum(query.created_at <= truncation_time for query in queries)
    assert earlier_count > 40
    assert complete[:earlier_count] == truncated[:earlier_count]
    assert complete[earlier_count:] != truncated[earlier_count:]


def test_later_reports_change_no_ranking_through_term_statistics(
    generated_reports, generated_snapshot, ranker_path, tmp_path
):
    warehouse = store_reports(tmp_path / "warehouse", generated_reports[:-60])
    shorter_snapshot = bugmill.build("retrieval", warehouse, tmp_path / "snapshot")
    model = bugmill.load_model(ranker_path).with_history(generated_snapshot)
    queries = [model.index.report(record.key) for record in generated_reports[-70:-60]]
    assert model.with_history(shorter_snapshot).search(queries) == model.search(queries)


def test_a_later_reopening_changes_no_ranking(ranker_path, tmp_path):
    fix, reopening = (
        make_change(30.5, "resolution", None, "Fixed"),
        make_change(38, "resolution", "Fixed", None),
    )
    variants = {
        "fixed": make_report(30, changes=(fix,)),
        "reopened": make_report(30, resolution="", resolved_at=None, changes=(fix, reopening)),
        "open": make_report(30, resolution="", resolved_at=None),
    }
    query, models = {"summary": "Summary 30", "created_at": make_time(35)}, {}
    for name, variant in variants.items():
        records = make_tracker_reports(
            variant, *(make_duplicate(number, number - 1) for number in (5, 10, 15, 20, 28))
        )
        warehouse = store_reports(tmp_path / f"{name}-warehouse", records)
        history = bugmill.build("retrieval", warehouse, tmp_path / name, test_from=make_time(25))
        models[name] = bugmill.load_model(ranker_path).with_history(history)
    expected = models["fixed"].search([query])
    assert expected == models["reopened"].search([query]) != models["open"].search([query])

    models["open"].index.resolve(variants["open"].key, "Fixed", make_time(30.5))
    resolved_hits = models["open"].search([query])
    assert resolved_hits != models["open"].with_history(tmp_path / "open").search([query])
    models["open"].index.resolve(variants["open"].key, None, make_time(38))
    assert models["open"].search([query]) == resolved_hits
