"""Showing a clustering: as an HTML page, a CSV or GraphML."""
