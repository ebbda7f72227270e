"""Writing a KB: building, updating, repairing, upgrading and exporting it."""
