"""Comparison of saved results: means over folds and seeds, significance tests, tables and plots."""
