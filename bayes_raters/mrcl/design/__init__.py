"""From ratings and features to the arrays of one regression."""
