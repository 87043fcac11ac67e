"""Utterances, and the files and corpora that they come from."""
