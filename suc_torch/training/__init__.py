"""Joint training of the language model and the classifier."""
