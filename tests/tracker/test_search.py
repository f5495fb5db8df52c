from datetime import UTC

from hypothesis import given
from hypothesis import strategies as st

from tests.tracker.samples import add_hours, make_report
from tests.tracker.search import RANGE_OPERATORS, Index, Term, make_in_term, to_milliseconds

small_integers = st.integers(0, 5)
time_fields = st.sampled_from(["created", "updated"])
range_terms = st.builds(
    Term,
    time_fields,
    st.sampled_from(list(RANGE_OPERATORS)),
    small_integers.map(add_hours).map(to_milliseconds),
)


@given(
    st.lists(st.tuples(small_integers, small_integers)),
    st.lists(range_terms, max_size=3),
    time_fields,
    st.sampled_from([1, -1]),
)
def test_bisection_matches_linear_scan(times, terms, field, sign):
    def get_time(report, name):
        return to_milliseconds(getattr(report, f"{name}_at"))

    reports = [
        make_report(report_id, created_at=add_hours(created), updated_at=add_hours(updated))
        for report_id, (created, updated) in enumerate(times, 1)
    ]
    results = Index({report.id: report for report in reports}, UTC).find_reports(terms, ((field, sign),))

    scanned = [
        report
        for report in reports
        if all(RANGE_OPERATORS[op](get_time(report, name), boundary) for name, op, boundary in terms)
    ]
    assert results.get_page(0, 1000) == sorted(scanned, key=lambda report: sign * get_time(report, field))
    assert len(results) == len(scanned)


def test_later_page_accesses_logarithmically_many_reports():
    index = Index({str(report_id): make_report(report_id) for report_id in range(1, 4097)}, UTC)
    accessed_reports = []
    index.find_reports([make_in_term("project", ["ONE"])], (("id", 1),))
    for name, get_value in index.field_getters.items():
        index.field_getters[name] = lambda report, get_value=get_value: (
            accessed_reports.append(report) or get_value(report)
        )

    page = index.find_reports(
        [make_in_term("project", ["ONE"]), Term("id", ">", 3000)], (("id", 1),)
    ).get_page(0, 2)
    assert [report.id for report in page] == ["3001", "3002"]
    assert len(accessed_reports) <= 13
