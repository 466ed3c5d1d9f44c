"""Multi-rater consensus learning: a regression per rater, drawn around a shared mean."""
