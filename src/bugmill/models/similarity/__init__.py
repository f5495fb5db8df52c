"""The features that the retrieval ranker and the pairs ranker share: text, embedding, age and status."""
