"""The layouts that loan files come in, and the way from files to a Tape."""
