"""The back-off n-gram language model."""
