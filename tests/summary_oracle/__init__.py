"""A run's `summary.json`, worked out slowly from a Lending Club file with none of our code.

It covers monthly files, equal notes, the default costs, and a `data.as_of` on the 1st of a month.

From the definitions and the file's rows:
    loans, buying, returns, account, slices, model, provenance
Our own statistical methods, written out again with the same constants. They check the arithmetic
of a method, and not that it is a good one:
    curves, projecting, doubt, intervals, seasoning
By its own random draws, so only within a tolerance:
    sizing
Taken as given, in `run.Run`:
    the models' forecasts, importances and parameters, and where the bands of a slicing end
"""
