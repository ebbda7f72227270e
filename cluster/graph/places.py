"""The columns of a member's place: its block and document in the store, its span, and its name's number."""

BLOCK, SERIAL, START, END, NAME = range(5)
