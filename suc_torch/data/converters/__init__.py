"""Other tools' files, read as utterances."""
