"""Simulation-based calibration of every sampled model."""
