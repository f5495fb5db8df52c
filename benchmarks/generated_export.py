"""Writes generated reports as a Jira export: gzipped JSON Lines with comments, history and links.

    python benchmarks/generated_export.py COUNT FILE [SEED]

Each description is lengthened by 1,000 random characters, so that its size is that of real text.
"""

import sys
from random import Random

import msgspec
from isal import igzip

from bugmill.datasets.synthetic import generate_reports


def make_named_value(name):
    return {"name": name} if name else None


def format_time(time):
    return time and time.strftime("%Y-%m-%dT%H:%M:%S.000+0000")


def make_changelog_entry(report, change):
    item = {"field": change.field, "from": change.old, "to": change.new}
    item |= {"fromString": change.old, "toString": change.new}
    if change.field == "link":
        outward = next(link.outward for link in report.links if link.target_key == change.new)
        link_description = "duplicates" if outward else "is duplicated by"
        item |= {"field": "Link", "toString": f"This issue {link_description} {change.new}"}
    return {
        "author": make_named_value(change.author),
        "created": format_time(change.changed_at),
        "items": [item],
    }


def make_issue_link(link):
    direction = "outwardIssue" if link.outward else "inwardIssue"
    return {"type": make_named_value("Duplicate"), direction: {"id": link.target_id, "key": link.target_key}}


def make_issue(report, random):
    comments = [
        {
            "id": comment.id,
            "author": make_named_value(comment.author),
            "created": format_time(comment.created_at),
            "body": comment.body,
        }
        for comment in report.comments
    ]
    fields = {
        "project": {"key": report.project},
        "issuetype": make_named_value(report.type),
        "summary": report.summary,
        "description": f"{report.description} {random.randbytes(445).hex(' ', 4)}",
        **{name: make_named_value(getattr(report, name)) for name in ("status", "resolution", "priority")},
        **{name: make_named_value(getattr(report, name)) for name in ("reporter", "assignee")},
        **{name: list(map(make_named_value, getattr(report, name))) for name in ("components", "versions")},
        "created": format_time(report.created_at),
        "updated": format_time(report.updated_at),
        "resolutiondate": format_time(report.resolved_at),
        "comment": {"total": len(comments), "comments": comments},
        "issuelinks": list(map(make_issue_link, report.links)),
    }
    histories = [make_changelog_entry(report, change) for change in report.changes]
    changelog = {"total": len(histories), "histories": histories}
    return {"id": report.id, "key": report.key, "fields": fields, "changelog": changelog}


if __name__ == "__main__":
    seed = int(sys.argv[3]) if sys.argv[3:] else 0
    random = Random(seed)
    with igzip.open(sys.argv[2], "wb") as file:
        for report in generate_reports(int(sys.argv[1]), seed):
            file.write(msgspec.json.encode(make_issue(report, random)) + b"\n")
