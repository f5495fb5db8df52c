"""Exports snapshots and warehouses, with pseudonyms for people and without restricted data."""
