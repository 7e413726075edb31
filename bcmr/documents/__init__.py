"""Models of whole reviews: Supervised Sequence Embedding and its baselines."""
