"""Utilities that are independent of bug reports."""
