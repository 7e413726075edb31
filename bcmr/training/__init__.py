"""From counts to a published model: weigh, blend, fit, publish."""
