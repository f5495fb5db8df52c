"""Word vectors, contextual encoders and sentence encoders, and downloading their weights."""
