"""Filling a warehouse from a tracker or from exported files."""
