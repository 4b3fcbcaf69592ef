"""Sweeps, paper reproductions, and the way from a simulation to a real bench."""
