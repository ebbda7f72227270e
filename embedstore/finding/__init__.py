"""Finding mentions in text that has none marked."""
