"""The majority vote and the weighted vote."""
