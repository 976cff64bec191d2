"""The summary's figures on pool performance."""


def figures(run, day, picks, everything):
    return {}
