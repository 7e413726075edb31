"""Reviews to raw counts: scan, survey, partition, count, merge."""
