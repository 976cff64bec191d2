"""The summary's figures on debt."""


def figures(run, day, picks, everything):
    return {}
