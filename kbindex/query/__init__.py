"""Asking a KB: names, prefixes, suggestions, entities and ambiguity."""
