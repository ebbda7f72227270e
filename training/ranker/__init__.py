"""Making the ranker's weights."""
