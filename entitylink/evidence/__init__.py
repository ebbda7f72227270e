"""A name's candidates, and each kind of evidence that ranks them."""
