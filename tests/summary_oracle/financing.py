"""The summary's figures on debt. Its run has none: tests/portfolio/test_financing.py has that."""


def figures(run, day, picks, everything):
    return {}
