"""Speech recognition: from a waveform to an N-best list."""
