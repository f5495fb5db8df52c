"""Queries that the warehouse tests share."""

import bugmill


def query_rows(warehouse, query):
    return [tuple(row.values()) for row in bugmill.sql(query, warehouse).to_pylist()]


def count_fixes(warehouse):
    return sum(sum(project.fixes_per_developer.values()) for project in bugmill.stats(warehouse))


def build_triage(warehouse, name="triage", **settings):
    return bugmill.build("triage", warehouse, warehouse.parent / name, min_fixes=1, **settings)
