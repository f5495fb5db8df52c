"""Incremental synchronization, for any tracker: which reports to fetch, and proof that none is missing."""
