"""Sweeps: a grid is expanded into trials, an executor runs them, and their results are compared.

A trial trains and evaluates one model on one fold. The docs, the output and the stored files call it a cell.
Nothing here needs a warehouse.
"""
