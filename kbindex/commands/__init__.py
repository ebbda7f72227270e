"""The commands that need a KB alone. Each imports its work when it runs, so that `lookup` starts at once."""
