"""The types of `summary.json`: a field for each key, in the order written.

Rates and shares are fractions, and amounts are in the loan files' currency. A field with a default
is a key that is left out where it does not apply. Any other None is written as null.
"""
