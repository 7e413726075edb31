"""Adds labels to tables and to streams of records."""
