"""Words for clusters and mentions, the vectors that find them, and the measures that score them."""
