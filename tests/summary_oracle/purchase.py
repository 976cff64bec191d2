"""The summary's figures on what was paid."""


def figures(run, day, picks, everything):
    return {}
