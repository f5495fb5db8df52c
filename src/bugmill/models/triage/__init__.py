"""Models that rank the people who might fix a report."""
