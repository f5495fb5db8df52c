"""Parsers for Bugzilla's JSON, XML and HTML pages."""
