"""The Reconciliation API 0.2, as OpenRefine speaks it."""
