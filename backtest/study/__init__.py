"""Whole jobs: load, run, compare, audit, score and inspect."""
