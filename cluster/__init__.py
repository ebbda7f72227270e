"""Clusters of unambiguous mentions, their descriptions, and the scores and report that judge them."""
