"""Dawid-Skene: a true class per item and a confusion matrix per rater."""
