"""Matching names that stand alone, as in a column, to entities."""
