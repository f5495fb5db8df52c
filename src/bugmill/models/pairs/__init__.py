"""Pair classification: deciding whether two given reports are duplicates."""
