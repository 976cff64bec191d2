"""Fannie Mae's single-family loan performance data, in its legacy and current layouts."""
