"""Files and data frames to batches of reviews, and labelled tables back to files."""
