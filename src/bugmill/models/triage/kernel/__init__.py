"""The components of the `text` model. A class is a fixer, and the training rows are sorted by class."""
