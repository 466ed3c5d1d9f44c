"""Ratings, their readers, feature encoding and simulators."""
