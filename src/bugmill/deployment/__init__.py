"""The run directory: collecting reports, refreshing snapshots and models, and deploying the best models."""
