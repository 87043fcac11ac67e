"""The stages of a training run, and its folder."""
