"""Reading Wikidata dumps, in parallel and resumably."""
