"""The compiled density, and the coordinates in which NUTS samples it."""
