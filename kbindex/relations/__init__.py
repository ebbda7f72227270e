"""What linking needs of a KB beyond whole names: their loose forms."""
