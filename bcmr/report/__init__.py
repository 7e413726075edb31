"""One page on what reviewers complain about."""
