"""Fetch reports from trackers. Nothing in this package writes to the warehouse.

    session.py      the entry point, for synchronous callers
    detection.py    finds the tracker and its dialect at a URL
    sync/           decides which reports to fetch, and verifies that none is missing
    collector.py    the interface of a dialect: list, count and fetch reports
    http/           rate limits, retries, redirects and credentials
    jira/, ...      one package per tracker

To add a tracker, write a package with a `TrackerType` and a `Collector`, and list it in `registry.py`.
"""
