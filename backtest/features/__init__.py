"""Derived columns, and the cleaning that is fitted on a training window."""
