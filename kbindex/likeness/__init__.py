"""Finding a KB's names that are spelled much like a given one."""
