"""The peer of `importing.py`: json.loads and pandas, storing bugmill's fields and the payloads in Parquet.

python benchmarks/import_peer.py INPUT_DIRECTORY OUTPUT_DIRECTORY
"""

import gzip
import json
import sys
from collections import defaultdict
from pathlib import Path

import pandas as pd

tables = defaultdict(list)


def get_name(value):
    return value and value.get("name")


def add_person(user, id_member="key", name_member="displayName"):
    if user:
        tables["people"].append((user["name"], str(user.get(id_member)), user.get(name_member)))
    return get_name(user)


def add_issue(issue):
    id, fields = issue["id"], issue["fields"]
    tables["reports"].append(
        {"id": id, "key": issue["key"], "project": fields["project"]["key"]}
        | {field: get_name(fields.get(field)) for field in ("issuetype", "status", "resolution", "priority")}
        | {field: fields.get(field) for field in ("summary", "description")}
        | {field: [get_name(item) for item in fields.get(field, ())] for field in ("components", "versions")}
        | {field: add_person(fields.get(field)) for field in ("reporter", "assignee")}
        | {f"{field}_at": fields.get(field) for field in ("created", "updated", "resolutiondate")}
    )
    for comment in fields.get("comment", {}).get("comments", ()):
        row = {"report_id": id, "id": comment["id"], "author": add_person(comment.get("author"))}
        tables["comments"].append(row | {"created_at": comment["created"], "body": comment["body"]})
    for link in fields.get("issuelinks", ()):
        target = link.get("outwardIssue") or link["inwardIssue"]
        tables["links"].append(
            (id, link["type"]["name"], "outwardIssue" in link, target["id"], target["key"])
        )


def add_bug(bug):
    scalar_fields = (
        "id",
        "product",
        "summary",
        "status",
        "resolution",
        "priority",
        "severity",
        "component",
        "version",
    )
    tables["reports"].append(
        {field: bug[field] for field in scalar_fields}
        | {
            field: add_person(bug[f"{field}_detail"], "id", "real_name")
            for field in ("creator", "assigned_to")
        }
        | {"created_at": bug["creation_time"], "updated_at": bug["last_change_time"]}
        | {"restricted": bool(bug["groups"])}
    )
    tables["links"] += [
        (bug["id"], link_type, target) for link_type in ("blocks", "depends_on") for target in bug[link_type]
    ]
    tables["links"] += [(bug["id"], "duplicate", bug["dupe_of"])] if bug["dupe_of"] else []


def main(input_directory, output_directory):
    for path in sorted(input_directory.glob("*.gz")):
        with gzip.open(path) as file:
            if ".jsonl" in path.suffixes:
                records = ((json.loads(line), line) for line in file)
            else:
                records = ((record, json.dumps(record)) for record in json.load(file))
            for record, payload in records:
                (add_issue if "fields" in record else add_bug)(record)
                tables["payloads"].append((record["id"], payload))
    output_directory.mkdir()
    for table, rows in tables.items():
        frame = pd.DataFrame(rows).rename(columns=str)
        for column in frame.columns[frame.columns.str.endswith("_at")]:
            frame[column] = pd.to_datetime(frame[column], format="ISO8601", utc=True)
        frame = frame.drop_duplicates() if table == "people" else frame
        frame.to_parquet(output_directory / f"{table}.parquet", compression="zstd")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
