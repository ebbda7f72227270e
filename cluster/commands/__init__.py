"""The commands that make, ask and show a clustering."""
