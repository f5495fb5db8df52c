"""`EventLog` against brute force over the events before each query's time."""

from typing import NamedTuple

import numpy as np
import pytest

from bugmill.common.timestamps import NEVER
from bugmill.errors import UsageError
from bugmill.index import EventBatch, EventLog, IndexState, open_index, save_index
from bugmill.index.events import NO_ACTOR, NO_EVENT

ACTORS = [None, "ann", "bob", 'é"\0,', "dee", "eve"]
KIND_COUNT = 3


class Event(NamedTuple):
    time: int
    row: int
    kind: int
    actor: str | None
    target: int
    value: int


def generate_events(random, rows, count, first_time=0):
    return [
        Event(
            first_time + int(random.integers(60)),
            int(random.choice(rows)),
            int(random.integers(KIND_COUNT)),
            ACTORS[random.integers(len(ACTORS))],
            int(random.choice([-1, -1, random.choice(rows)])),
            int(random.integers(1000)),
        )
        for _ in range(count)
    ]


def append_events(log, events):
    log.append_events("activity", EventBatch(*map(list, zip(*events, strict=True))))


def assert_matches_events(log, events, time):
    known = sorted((event for event in events if event.time < time), key=lambda event: event[:2])
    actors = list(dict.fromkeys(event.actor for event in known if event.actor))
    view = log.as_of(time)["activity"]
    names = [name or None for name in view.get_actor_names(view.actors.tolist())]
    assert (
        list(zip(view.times, view.rows, view.kinds, names, view.targets, view.values, strict=True)) == known
    )
    assert view.actor_count == len(actors)
    for name in ACTORS[1:]:
        assert view.get_actor_id(name) == (actors.index(name) if name in actors else NO_ACTOR)
    summary = view.summarize_actors(np.arange(len(actors))[:, None], np.arange(KIND_COUNT))
    for actor, name in enumerate(actors):
        assert view.get_actor_first_times(np.array([actor])) == min(e.time for e in known if e.actor == name)
        for kind in range(KIND_COUNT):
            ids = [number for number, event in enumerate(known) if (event.actor, event.kind) == (name, kind)]
            assert view.get_actor_events(actor, kind).tolist() == ids
            assert summary.counts[actor, kind] == len(ids)
            assert summary.last_events[actor, kind] == max(ids, default=NO_EVENT)
    rows = np.arange(len(log))[::-1]
    by_row = [[number for number, event in enumerate(known) if event.row == row] for row in rows]
    expected_pairs = [(number, owner) for owner, ids in enumerate(by_row) for number in ids]
    assert list(zip(*view.get_report_events(rows), strict=True)) == expected_pairs
    assert view.has_events(rows).tolist() == [bool(ids) for ids in by_row]
    expected = [
        (len(ids), known[ids[-1]].time, known[ids[-1]].kind) if ids else (0, NEVER, -1) for ids in by_row
    ]
    assert (
        list(zip(*log.get_latest_events("activity", rows, np.full(len(rows), time)), strict=True)) == expected
    )


@pytest.mark.parametrize("seed", range(8))
def test_appends_updates_removals_and_reopening_equal_a_rebuild(seed, tmp_path):
    random, log, keys, events = np.random.default_rng(seed), EventLog(["activity"]), [], []
    for step, operation in enumerate(random.choice(["append", "append", "update", "remove", "reopen"], 30)):
        keys.append(f"KEY-{step}")
        log.append_reports(keys[-1:], [2 * step])
        rows = [row for row, key in enumerate(keys) if key]
        row = int(random.choice(rows))
        if operation == "update":
            log.remove_events("activity", [row])
            events, rows = [event for event in events if event.row != row], [row]
        if operation == "remove":
            log.remove_reports([row])
            events, keys[row] = [event for event in events if row not in (event.row, event.target)], ""
        elif operation == "reopen":
            save_index(tmp_path, {"log": log.to_state()})
            log = EventLog.from_state(open_index(tmp_path)["log"])
        else:
            new_events = generate_events(random, rows, random.integers(1, 9), step)
            append_events(log, new_events)
            events += new_events
        assert_matches_events(log, events, int(random.integers(95)))
        assert log.keys == keys
        assert log.rows == {key: row for row, key in enumerate(keys) if key}
        assert set(log.get_actor_names("activity")) == {event.actor for event in events} - {None}
        filing_times = [2 * row for row, key in enumerate(keys) if key]
        assert log.latest_time == max([0, *filing_times, *(event.time for event in events)])


@pytest.mark.parametrize("seed", range(4))
def test_later_events_and_reports_change_no_answer(seed):
    random, log, time = np.random.default_rng(seed), EventLog(["activity"]), 30
    log.append_reports(list("abcd"), [0, 10, 20, 29])
    events = [event for event in generate_events(random, range(4), 30) if event.time < time]
    append_events(log, events)
    for step in range(5):
        log.append_reports([f"later-{step}"], [time + step])
        append_events(log, generate_events(random, range(len(log)), 10, first_time=time))
        assert_matches_events(log, events, time)
        assert log.as_of(time).filing_times.tolist() == [0, 10, 20, 29]
        assert log.as_of(time).get_row(f"later-{step}") is None


def test_rows_order_reports_filed_at_the_same_instant():
    log = EventLog([])
    log.append_reports(list("abcd"), [5, 7, 7, 6])
    assert log.filing_times.tolist() == [5, 7, 7, 7]
    assert [log.as_of(7, row).report_count for row in (None, 0, 1, 3)] == [1, 1, 1, 3]
    assert log.count_reports(np.array([5, 7, 8])).tolist() == [0, 1, 4]


@pytest.mark.parametrize("keys", [["a"], [""], ["b", "b"]])
def test_invalid_keys_are_rejected_without_a_change(keys):
    log = EventLog([])
    log.append_reports(["a"], [1])
    with pytest.raises(UsageError, match="empty or taken"):
        log.append_reports(keys, [2] * len(keys))
    assert (log.keys, len(log)) == (["a"], 1)


@pytest.mark.parametrize(
    "batch",
    [EventBatch([1], [2]), EventBatch([1], [1]), EventBatch([NEVER], [0]), EventBatch([1], [0], [99])],
)
def test_invalid_events_are_rejected(batch):
    log = EventLog(["activity"])
    log.append_reports(["a", "removed"], [1, 1])
    log.remove_reports([1])
    with pytest.raises(ValueError, match=r"outside|removed"):
        log.append_events("activity", batch)


def test_flattened_state_restores_an_independent_log():
    log, events = EventLog(["activity"]), generate_events(np.random.default_rng(0), range(2), 9)
    log.append_reports(["a", "b"], [1, 2])
    append_events(log, events)
    flattened = log.to_state().flatten("log")
    EventLog.from_state(IndexState.unflatten("log", *flattened)).remove_reports([0])
    assert_matches_events(EventLog.from_state(IndexState.unflatten("log", *flattened)), events, NEVER)
