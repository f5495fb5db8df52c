"""Text analysis: tokenizers, analyzers, vocabularies and TF-IDF."""
