"""Builds the built-in English model. docs/built-in.md describes the recipe."""
