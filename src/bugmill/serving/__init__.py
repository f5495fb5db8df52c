"""Suggestions from a run's deployed models, in Python and over HTTP.

`SuggestionService` reloads the run as it changes and creates a `Suggester` for each state of it. A
`Suggester` queries the models in `tasks`, and filters their results through the warehouse's `PublicIndex`.
"""
