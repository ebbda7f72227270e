"""Encoders: Hugging Face models and static word vectors."""
