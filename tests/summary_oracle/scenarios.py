"""The summary's figures on scenarios."""


def figures(run, day, picks, everything):
    return {}
