"""Statuses in Jira's category Done."""

from itertools import combinations

import pytest

from bugmill.warehouse.vocabulary.known_names import load_known_names, mentions_duplicate, normalize_name
from bugmill.warehouse.vocabulary.values import FieldValue, classify_value
from tests.report_factories import read_rows_by_key
from tests.warehouse.jira_issues import OPEN, import_issues, make_edit, make_issue
from tests.warehouse.queries import build_triage, count_fixes


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("Closed - Won't Fix;Closed (Invalid);Rejected by QA;Not Doing;CLOSED_NOT_REPRODUCIBLE", "not fixed"),
        ("Canceled by customer;Closed: won\u2019t do;Geschlossen - Abgelehnt;已关闭-已取消", "not fixed"),
        ("Closed - Duplicate", "duplicate"),
        ("Closed;Closed - Fixed;Moved to Production;Handed to Support;Validated", "fixed"),
        ("Archived;Migrated", "not final"),
    ],
)
def test_a_final_status_is_classified_by_the_words_in_its_name(names, expected):
    statuses = [FieldValue("status", name, categories={"done"}) for name in names.split(";")]
    meanings = {status.name: classify_value(status, {}).meaning for status in statuses}
    assert meanings == dict.fromkeys(meanings, expected)


def test_an_archived_report_keeps_its_resolution(tmp_path):
    archived = ("10010", "Archived", "done")
    issues = [make_issue(1, status=archived), make_issue(2, status=archived, resolution=None)]
    assert count_fixes(import_issues(tmp_path, issues)) == 1


def test_a_status_name_that_is_final_in_one_project_does_not_finish_reports_of_another(tmp_path):
    issues = [
        make_issue(1, status=("10010", "Testing", "done")),
        make_issue(2, status=("10020", "Testing", "indeterminate"), resolution=None),
    ]
    assert count_fixes(import_issues(tmp_path, issues)) == 1


@pytest.mark.slow
def test_the_resolver_is_the_author_of_the_first_final_status_not_of_its_verification(tmp_path):
    done, verified = ("10001", "Done", "done"), ("10002", "Verified", "done")
    issues = [
        make_issue(
            number,
            make_edit(number + 0.2, "status", OPEN, done, {"name": f"dev{number % 2}"}),
            make_edit(number + 0.4, "status", done, verified, {"name": "tester"}),
            status=verified,
            resolution=None,
        )
        for number in range(1, 21)
    ]
    issues[-1] = make_issue(
        20, make_edit(20.2, "status", OPEN, done, {"name": "dev0"}), status=done, resolution=None
    )
    train_rows = read_rows_by_key(build_triage(import_issues(tmp_path, issues), label="resolver"), "train")
    assert (train_rows["P-1"]["fixer"], train_rows["P-2"]["fixer"]) == ("dev1", "dev0")


@pytest.mark.parametrize(
    ("field", "names", "expected"),
    [
        ("resolution", "ERRATA;RAWHIDE;CURRENTRELEASE;Next Release;Done-Errata;fixed", "fixed"),
        ("resolution", "Corrigé;CORRIGE;Behoben;Listo;Concluído;Исправлено;已修复;修正済み", "fixed"),
        ("resolution", "Duplicate Issue;Doublon;Duplikat;Duplicada;Дубликат;重复;重複", "duplicate"),
        ("resolution", "NOTABUG;Won’t Fix;Cannot Duplicate;Nicht behoben;Не исправлять;不修复", "not fixed"),  # noqa: RUF001
        ("resolution", "Baked;Unable to duplicate;Not a duplicate", "unrecognized"),
        ("type", "defect;Fehler;Bogue;Error;Erro;Ошибка;缺陷;バグ", "bug"),
        ("type", "Task;Aufgabe;Story", "not a bug"),
        ("status", "Done;Fertig;完了", "fixed"),
        ("status", "Cancelled;Abgelehnt;Отменено", "not fixed"),
        ("status", "Closed;RESOLVED;In Progress;Possible Duplicate;Deferred", "not final"),
    ],
)
def test_known_names_are_classified(field, names, expected):
    meanings = {name: classify_value(FieldValue(field, name), {}).meaning for name in names.split(";")}
    assert meanings == dict.fromkeys(meanings, expected)


def test_no_known_name_has_two_meanings():
    known = load_known_names()
    groups = [
        [*known["resolution"]["fixed"], *known["status"]["fixed"]],
        [*known["resolution"]["not_fixed"], *known["status"]["not_fixed"]],
        known["resolution"]["duplicate"],
    ]
    for first, second in [*combinations(groups, 2), known["type"].values()]:
        assert set(map(normalize_name, first)).isdisjoint(map(normalize_name, second))
    assert not any(map(mentions_duplicate, groups[0]))
