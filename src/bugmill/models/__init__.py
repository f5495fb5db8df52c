"""Models: fitting them on snapshots, saving and loading them, and predicting from plain records."""
