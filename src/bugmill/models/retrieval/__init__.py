"""Duplicate retrieval: ranking the earlier reports that a new report may duplicate."""
