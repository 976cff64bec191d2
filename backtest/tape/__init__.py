"""The Tape, and how rows of loans become one: merged, dated, checked and turned into cash."""
