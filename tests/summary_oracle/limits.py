"""The summary's figures on limits."""


def figures(run, day, picks, everything):
    return {}
