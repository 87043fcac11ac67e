"""The details of a request: their values, and the tagger that finds them."""
