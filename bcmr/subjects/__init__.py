"""What reviews talk about."""
