"""The model that the package ships. One pass over a text finds its mentions, their types and their vectors."""
