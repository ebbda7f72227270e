"""Rankers that learn from gold links: the models of Ganea & Hofmann and Le & Titov, and our own."""
