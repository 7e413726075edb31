"""Trained models: voting, explaining, and the one interface that all methods share."""
