"""Files in, one Tape out. Only this package knows a publisher."""
