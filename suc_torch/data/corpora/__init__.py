"""Named corpora, one a file."""
