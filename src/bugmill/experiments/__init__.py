"""Sweeps over models and settings, and reproductions of papers' experiments."""
