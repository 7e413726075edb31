"""Reviews to shards of counts: the stages that run as Dask tasks."""
