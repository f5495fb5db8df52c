from bugmill.formats.record import make_report_version
from bugmill.records import Change, Comment, Report
from bugmill.warehouse import Warehouse
from bugmill.warehouse.vocabulary.renames import ScopedName, read_renames
from tests.report_factories import make_time


def test_read_renames_ignores_names_that_only_vanished_reports_use(tmp_path):
    time = make_time(1)
    edits = (Change(time, None, "component", "Docs", "Core"), Change(time, None, "assignee", None, "old"))
    renamed = Report(source="site", id="1", components=("Kernel",), assignee="new", changes=edits)
    stale = Report(
        source="site",
        id="2",
        components=("Core",),
        assignee="old",
        comments=(Comment("1", "old", time, "Text"),),
        changes=(Change(time, "old", "cc", None, "dev01"),),
    )
    with Warehouse(tmp_path).open_writer() as writer, writer.transaction() as connection:
        writer.write(map(make_report_version, [renamed, stale]))
        assert read_renames(connection) == {}
        writer.mark_vanished("site", ["2"])
        assert read_renames(connection) == {
            ScopedName("site", "", "component", "Core"): "Kernel",
            ScopedName("site", "", "assignee", "old"): "new",
        }
