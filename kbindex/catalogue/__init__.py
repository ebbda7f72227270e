"""A KB's entities, links, classes, facts and sorted names in mapped files, so that no question scans a table."""
