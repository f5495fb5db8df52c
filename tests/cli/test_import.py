import json
from datetime import UTC, datetime, timedelta

import pytest

from tests.formats.samples import encode_json, make_jira_issue


@pytest.mark.slow
def test_import_reports_a_malformed_file_and_imports_the_rest(cli, tmp_path):
    (tmp_path / "good").write_bytes(encode_json([make_jira_issue()]))
    (tmp_path / "bad").write_text('{"issues": [{"id')
    result = cli("import", tmp_path, "-w", tmp_path / "warehouse")
    assert result.returncode == 1
    assert "1 new" in result.stdout
    assert "bad: the JSON is broken" in result.stderr


@pytest.mark.slow
def test_import_prints_columns_and_future_dates(cli, tmp_path):
    custom_fields = [f"Custom field (Field {index})" for index in range(200)]
    within_tolerance = datetime.now(UTC) + timedelta(hours=12)
    path = tmp_path / "bugs.csv"
    path.write_text(
        f"Issue key,Summary,Created,Votes,{','.join(custom_fields)}\n"
        f"APP-1,Crash,2099-01-02 10:00\nAPP-2,Hang,{within_tolerance.isoformat()}\n"
    )
    text = cli("import", path, "-w", tmp_path / "warehouse").stdout
    assert "2 new" in text
    assert "Read: Issue key -> key, Summary -> summary, Created -> created_at.\n" in text
    assert "Ignored: Votes, 200 columns Custom field (...).\n" in text
    assert "in the future: APP-1 (created_at 2099-01-02).\n" in text
    result = json.loads(cli("import", path, "-w", tmp_path / "warehouse", "--json").stdout)
    assert result["tables"][0]["ignored"] == ["Votes", *custom_fields]
    assert result["future_dated"] == [
        {"source": "import", "key": "APP-1", "field": "created_at", "time": "2099-01-02T10:00:00Z"}
    ]
