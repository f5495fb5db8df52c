import bz2
import gzip
import io
import json
import tarfile

import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st

from bugmill import formats
from tests.formats.samples import encode_json, make_bug_xml, make_bugzilla_bug, make_jira_issue, make_zip

ISSUES = [make_jira_issue(1), make_jira_issue(2, summary="Ünïcode 测试")]
JSON_LINES = b"\n".join(map(encode_json, ISSUES))


def make_tar(content):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        member = tarfile.TarInfo("../outside")
        member.size = len(content)
        archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


CONTENT_BY_VARIANT = {
    "lines": JSON_LINES,
    "lines with blank lines": b"\r\n" + JSON_LINES.replace(b"\n", b"\r\n\r\n"),
    "list": encode_json(ISSUES),
    "indented page": json.dumps({"total": 2, "issues": ISSUES}, indent=2).encode(),
    "pages in a list": encode_json([{"issues": ISSUES[:1]}, {"issues": ISSUES[1:]}]),
    "concatenated": "".join(json.dumps(issue, indent=1) for issue in ISSUES).encode(),
    "custom envelope": encode_json({"exported": "today", "data": ISSUES}),
    "byte order mark": JSON_LINES.decode().encode("utf-8-sig"),
    "utf-16": json.dumps(ISSUES, ensure_ascii=False).encode("utf-16"),
    "gzip": gzip.compress(JSON_LINES),
    "zip": make_zip(
        a=encode_json(ISSUES[0]), b=gzip.compress(encode_json(ISSUES[1])), README="Not an export."
    ),
    "tar": make_tar(make_zip(a=JSON_LINES)),
}


@pytest.mark.parametrize("variant", CONTENT_BY_VARIANT)
def test_read_file_gives_the_same_reports_for_every_container_and_encoding(read_export, variant):
    result = read_export(CONTENT_BY_VARIANT[variant])
    assert result.problems == []
    assert result.reports == read_export(JSON_LINES).reports
    assert [report.summary for report in result.reports] == ["Crash number 1", "Ünïcode 测试"]


@pytest.mark.parametrize(
    "content", [JSON_LINES, encode_json([make_bugzilla_bug()]), make_bug_xml(), "id,summary\n1,Crash\n"]
)
def test_parse_payload_reproduces_the_imported_report(read_export, content):
    versions = read_export(content).versions
    assert versions
    assert [formats.parse_payload(version.payload) for version in versions] == [
        version.report for version in versions
    ]


@pytest.mark.parametrize("wrap", [b"%b", b"[%b]", b'{\n"issues": [%b]}'])
def test_read_file_repairs_invalid_bytes_and_control_characters(read_export, wrap):
    damaged = encode_json(make_jira_issue(summary="@")).replace(b"@", b"caf\xe9 \x01 \\ud83d \xc3\xbc")
    (report,) = read_export(wrap % damaged).reports
    assert report.summary == "café \x01 ? ü"


@pytest.mark.parametrize("index", [0, 1, 2])
def test_read_file_reports_a_malformed_line_and_reads_the_rest(read_export, index):
    lines = list(map(encode_json, ISSUES))
    lines.insert(index, encode_json(make_jira_issue(3))[:90])
    result = read_export(b"\n".join(lines))
    assert len(result.reports) == 2
    assert [f"line {index + 1}:" in problem for problem in result.problems] == [True]


@pytest.mark.parametrize("content", [b"", b"\n", b"[]", b'{"issues": []}', b'{"bugs": []}', b"<rss></rss>"])
def test_read_file_counts_empty_pages(read_export, content):
    result = read_export(content)
    assert (result.skipped, result.problems) == (["empty pages"], [])


ENTITIES = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(12))
INVALID_CONTENT_BY_MESSAGE = {
    "declares XML entities": lambda: (
        f'<!DOCTYPE b [<!ENTITY e0 "x">{ENTITIES}]><bugzilla>{make_bug_xml(1, "&e12;")}'
    ),
    "times its size": lambda: gzip.compress(gzip.compress(b'{"a": "' + b" " * (1 << 22), 1) * 1000),
    "nested over": lambda: make_zip(a=make_zip(a=make_zip(a=make_zip(a=make_zip(a=JSON_LINES))))),
    "nested too deeply": lambda: b"[" * 1_000_000 + b"]" * 1_000_000,
    "damaged or cut short": lambda: gzip.compress(JSON_LINES)[:-30],
    "--encoding": lambda: "summary\nПадение при запуске программы\n".encode("cp1251"),  # noqa: RUF001
    "not an export": lambda: "<project><name>x</name></project>",
    "tracker's error": lambda: encode_json({"errorMessages": ["Rate limit exceeded"]}),
}


@pytest.mark.parametrize("message", INVALID_CONTENT_BY_MESSAGE)
def test_read_file_rejects_invalid_input_with_its_reason(read_export, message):
    result = read_export(INVALID_CONTENT_BY_MESSAGE[message]())
    assert result.reports == []
    assert [message in problem for problem in result.problems] == [True]


@given(
    data=st.data(),
    variant=st.sampled_from([*CONTENT_BY_VARIANT.values(), make_bug_xml().encode(), b'id,title\n1,"a"\n']),
)
@pytest.mark.slow
def test_read_file_reports_corruption_without_raising(read_export, data, variant):
    start = data.draw(st.integers(0, len(variant)))
    result = read_export(
        variant[:start] + data.draw(st.binary(max_size=4)) + variant[start + data.draw(st.integers(0, 40)) :]
    )
    assert result.reports or result.problems or result.skipped


@pytest.mark.parametrize(
    "wrap",
    [
        lambda a, b: {"APP": [a], "LIB": [b], "meta": {"count": 2}},
        lambda a, b: {"APP-1": a, "APP-2": b},
        lambda a, b: {"project": "APP", "status": "ok", "items": [a, b]},
    ],
)
def test_read_file_finds_every_report_in_a_custom_envelope(read_export, wrap):
    result = read_export(encode_json(wrap(make_jira_issue(1), make_jira_issue(2))))
    assert ([report.key for report in result.reports], result.problems) == (["APP-1", "APP-2"], [])


@pytest.mark.parametrize("make_column", [list, lambda cells: dict(enumerate(cells))])
def test_read_file_reads_column_oriented_json(read_export, make_column):
    result = read_export(
        encode_json(
            {
                "id": make_column([7, 8]),
                "summary": make_column(["Crash", "Hang"]),
                "is_open": make_column([1, 0]),
            }
        )
    )
    assert [(report.id, report.summary) for report in result.reports] == [("7", "Crash"), ("8", "Hang")]


def test_read_file_strips_a_byte_order_mark_with_an_explicit_encoding(read_export):
    assert (
        read_export(b"\xef\xbb\xbf" + encode_json([make_jira_issue(1)]), encoding="utf-8").reports[0].key
        == "APP-1"
    )


def test_read_file_reads_bzip2_of_any_level(read_export):
    assert read_export(bz2.compress(b"id,title\n1,Crash\n", 1)).reports[0].summary == "Crash"


def test_read_file_reports_truncated_zstandard(read_export):
    compressed = zstandard.compress(
        b"id,title\n" + b"".join(b"%d,Crash %d\n" % (n, n) for n in range(1, 20_000))
    )
    assert read_export(zstandard.compress(b"id,title\n1,Crash\n")).reports[0].summary == "Crash"
    assert "cut short" in read_export(compressed[:-100]).problems[0]


@pytest.mark.slow
def test_read_file_rejects_a_decompression_bomb_before_parsing(read_export):
    result = read_export(gzip.compress(b"{}\n" * (1 << 20)) * 60)
    assert "unpacks to over" in result.problems[0]
    assert result.skipped == []


def test_read_file_reads_a_highly_compressible_file_within_the_limit(read_export):
    result = read_export(gzip.compress(encode_json(make_jira_issue(description="again " * 100_000))))
    assert len(result.reports[0].description) == 600_000
