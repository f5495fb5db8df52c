"""Checks of a finished snapshot. They read only its files, so they are independent of the builder."""
