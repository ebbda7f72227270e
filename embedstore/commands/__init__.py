"""The commands that fill, search and trim a store."""
