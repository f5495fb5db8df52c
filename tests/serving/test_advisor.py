import json
from dataclasses import asdict

import pytest
from hypothesis import given
from hypothesis import strategies as st

import bugmill
from tests.deployment import runs

pytestmark = pytest.mark.slow

QUERY = {"summary": "Socket handshake times out in proxy", "components": ["Network"], "reporter": "user01"}


def list_past_reports(suggestion):
    groups = [item.reports for item in (*suggestion.fixers, *suggestion.components)]
    groups += [suggestion.duplicates, *(duplicate.cluster for duplicate in suggestion.duplicates)]
    return [report for reports in groups for report in reports]


def collect_past_keys(suggestion):
    return {report.key for report in list_past_reports(suggestion)}


def list_logins(suggestion):
    return [fixer.person for fixer in suggestion.fixers]


def test_text_gets_fixers_a_component_and_duplicates_with_correct_evidence(advisor, report_rows):
    original = next(row for row in report_rows[450:] if row["resolution"] == "Fixed")
    row_by_key = {row["key"]: row for row in report_rows}
    suggestion = advisor.suggest({name: original[name] for name in ("summary", "description")})
    fixer, component, duplicate = suggestion.fixers[0], suggestion.components[0], suggestion.duplicates[0]
    assert duplicate.key == original["key"] and duplicate.terms and suggestion.likely_duplicate
    assert component.name == original["component"]
    assert {row_by_key[report.key]["component"] for report in component.reports} == {original["component"]}
    assert original["assignee"] in list_logins(suggestion)
    assert fixer.reasons and fixer.person in {row_by_key[report.key]["assignee"] for report in fixer.reports}
    for report in list_past_reports(suggestion):
        assert report.summary == row_by_key[report.key]["summary"]
        assert report.url == runs.LINK.format(key=report.key)


def test_key_gets_only_earlier_reports_as_evidence(advisor, report_rows):
    for row in report_rows[100:490:65]:
        suggestion = advisor.suggest(row["key"].lower())
        assert (suggestion.key, suggestion.summary) == (row["key"], row["summary"])
        assert max(report.created_at for report in list_past_reports(suggestion)) < row["created"]
    assert list_past_reports(advisor.suggest(report_rows[0]["key"])) == []


def test_blank_text_is_rejected(finished_run):
    with pytest.raises(bugmill.UsageError, match="no text"):
        bugmill.suggest(finished_run, summary=" ")


def test_reporter_and_unavailable_people_can_be_excluded(advisor):
    first, second = list_logins(advisor.suggest(QUERY))[:2]
    assert first in list_logins(advisor.suggest(QUERY | {"reporter": first}, top=50))
    assert first not in list_logins(advisor.suggest(QUERY | {"reporter": first.upper()}, top=50, others=True))
    suggestion = advisor.suggest(QUERY, unavailable=f"{first.upper()}, {second},nobody")
    assert len(list_logins(suggestion)) == 5 and not {first, second} & set(list_logins(suggestion))
    notes = [note for note in suggestion.notes if "leave out" in note]
    assert notes == ["The run knows no person 'nobody' to leave out."]


def test_display_name_is_shown_and_identifies_a_person(run_copy, advisor):
    login = list_logins(advisor.suggest(QUERY))[0]
    runs.set_display_name(run_copy, login, "Developer, First")
    advisor = bugmill.Advisor(run_copy)
    assert advisor.suggest(QUERY).fixers[0].name == "Developer, First"
    assert login not in list_logins(advisor.suggest(QUERY, unavailable=["developer, first"]))


def test_higher_precision_is_confident_less_often(advisor, report_rows):
    def count_confident(precision):
        return sum(advisor.suggest(row["key"], precision=precision).confident for row in report_rows[460:490])

    assert count_confident(0.3) > count_confident(1)


def test_probable_fixer_who_is_not_confident_gets_a_note(advisor, report_rows):
    suggestions = [advisor.suggest(row["key"], precision=0.9) for row in report_rows[460:490]]
    expected = [
        suggestion.fixers[0].probability >= 0.9 and not suggestion.confident for suggestion in suggestions
    ]
    assert any(expected)
    assert ["do not confirm 90%" in " ".join(suggestion.notes) for suggestion in suggestions] == expected


def test_names_match_in_any_case_and_an_unknown_name_gets_a_note(advisor):
    expected = advisor.suggest(QUERY)
    assert advisor.suggest(QUERY | {"components": "network ", "reporter": "USER01"}) == expected
    assert "no component 'Netwrok'" in advisor.suggest(QUERY | {"components": "Netwrok"}).notes[0]


@given(
    st.text(st.characters(exclude_categories=[]), min_size=1).filter(str.strip), st.text(), st.integers(1, 8)
)
def test_any_text_gets_sorted_probabilities_and_encodes_as_json(advisor, summary, reporter, top):
    suggestion = advisor.suggest({"summary": summary, "reporter": reporter}, top=top)
    for items in (suggestion.fixers, suggestion.components, suggestion.duplicates):
        probabilities = [item.probability for item in items]
        assert len(probabilities) <= top and probabilities == sorted(probabilities, reverse=True)
        assert all(0 <= probability <= 1 for probability in probabilities)
    json.dumps(asdict(suggestion), default=str, ensure_ascii=False).encode()


def test_restricted_report_is_indistinguishable_from_a_nonexistent_one(advisor, report_rows):
    restricted = report_rows[runs.RESTRICTED_ROW_INDEX]
    assert restricted["key"] not in collect_past_keys(
        advisor.suggest({"summary": restricted["summary"]}, top=50)
    )
    messages = set()
    for key in (restricted["key"], "ALPHA-99999"):
        with pytest.raises(bugmill.UsageError) as error:
            advisor.suggest(key)
        messages.add(str(error.value).replace(key, ""))
    assert len(messages) == 1


def test_newly_restricted_reports_are_hidden_before_any_refresh(run_copy, report_rows):
    advisor = bugmill.Advisor(run_copy)
    keys = collect_past_keys(advisor.suggest(QUERY))
    runs.import_rows([runs.restrict_row(row) for row in report_rows if row["key"] in keys], run_copy)
    for suggestion in (advisor.suggest(QUERY), bugmill.Advisor(run_copy).suggest(QUERY)):
        assert len(suggestion.duplicates) == 5
        assert not keys & collect_past_keys(suggestion)
    with pytest.raises(bugmill.UsageError, match="no public report"):
        advisor.suggest(min(keys))


def test_reference_to_a_newly_restricted_report_does_not_affect_the_fixers(run_copy, report_rows):
    advisor = bugmill.Advisor(run_copy)
    row = next(row for row in report_rows[450::-1] if row["resolution"] == "Fixed")

    def suggest_fixers(key):
        return advisor.suggest({"summary": f"see {key}"}).fixers

    assert suggest_fixers(row["key"]) != suggest_fixers("")
    runs.import_rows([runs.restrict_row(row)], run_copy)
    assert suggest_fixers(row["key"]) == suggest_fixers("")


def test_component_of_only_newly_restricted_reports_is_not_suggested(run_copy, report_rows):
    advisor = bugmill.Advisor(run_copy)
    row = report_rows[runs.MARKUP_ROW_INDEX]

    def suggest_components():
        return [component.name for component in advisor.suggest({"summary": row["summary"]}).components]

    assert any("onerror" in name for name in suggest_components())
    runs.import_rows([runs.restrict_row(row)], run_copy)
    assert not any("onerror" in name for name in suggest_components())


def test_key_that_two_sources_share_needs_a_source_prefix(report_rows, tmp_path):
    for source, rows in (("one", report_rows[:5]), ("two", report_rows[5:10])):
        renumbered = [row | {"key": f"APP-{index}", "duplicate_of": ""} for index, row in enumerate(rows)]
        runs.run_on_rows(renumbered, tmp_path / "run", source=source)
    advisor = bugmill.Advisor(tmp_path / "run")
    with pytest.raises(bugmill.UsageError, match="one:APP-2 or two:APP-2"):
        advisor.suggest("APP-2")
    suggestion = advisor.suggest("two:APP-2", top=50)
    assert suggestion.summary == report_rows[7]["summary"]
    summary_by_key = {duplicate.key: duplicate.summary for duplicate in suggestion.duplicates}
    assert summary_by_key["one:APP-2"] == report_rows[2]["summary"]
    assert not suggestion.fixers and "No fixers" in suggestion.notes[0]


def test_run_without_dates_suggests_fixers_and_explains_the_missing_duplicates(report_rows, tmp_path):
    columns = ("key", "summary", "assignee", "resolution")
    rows = [{name: row[name] for name in columns} for row in report_rows[:300]]
    runs.run_on_rows(rows, tmp_path / "run", split="random")
    suggestion = bugmill.suggest(tmp_path / "run", key=rows[7]["key"])
    assert suggestion.fixers and not suggestion.duplicates
    assert "No duplicates" in suggestion.notes[0]
