"""The one reader layer: every corpus format becomes Documents here."""
