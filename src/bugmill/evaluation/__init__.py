"""Evaluation: predictions for the test rows, metrics of those predictions, comparisons and the HTML report.

`registry.py` lists what differs by task.
"""
