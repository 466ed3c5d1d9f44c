"""Dawid-Skene: a true class per item and a confusion matrix per rater."""

from bayes_raters.dawid_skene.model import DawidSkene

__all__ = ["DawidSkene"]
