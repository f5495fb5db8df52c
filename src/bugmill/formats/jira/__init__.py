"""Parsers for Jira's JSON and XML."""
