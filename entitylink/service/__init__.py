"""The HTTP service: a page, an API, reconciliation for OpenRefine, and NIF for GERBIL."""
