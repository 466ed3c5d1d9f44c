"""NUTS on compiled densities, and whether a run can be trusted."""
