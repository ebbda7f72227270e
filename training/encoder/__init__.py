"""The default encoder: its training text, its teacher, its training and its export."""
