"""Tuning a whole-sentence exponential LM for the fewest word errors (Paciorek and Rosenfeld)."""
