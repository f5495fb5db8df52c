import pytest

from bugmill.serving.suggester import redact_references
from bugmill.text.analyzers import REPORT_REFERENCE_PATTERN


@pytest.mark.parametrize(
    ("text", "expected_keys"),
    [
        ("see APP-7 and APP-8, or bug 7 and #8", ["APP-8", "8"]),
        ("bug bug 7 7", []),
        ("bug id=7 7", []),
        ("bug APP-7 7", []),
    ],
)
def test_redact_references_leaves_no_reference_to_a_hidden_report(text, expected_keys):
    redacted = redact_references(text, {"7", "APP-7"}.__contains__)
    assert ["".join(groups) for groups in REPORT_REFERENCE_PATTERN.findall(redacted)] == expected_keys
