"""Runs stages of tasks on Dask, and passes arrays between them in shards. It knows nothing of reviews."""
