"""Folds, scores, comparisons, studies and agreement."""
