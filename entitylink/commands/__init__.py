"""The commands that link, and those that span packages."""
