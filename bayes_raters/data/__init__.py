"""What the models take: ratings and items, read or simulated, and encoded features."""
