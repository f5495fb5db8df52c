"""Jira issue keys, such as `HDFS-123`."""


def get_project_key(issue_key: str | None) -> str | None:
    return (issue_key or "").rpartition("-")[0] or None
