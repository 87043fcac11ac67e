"""Classifiers: hypotheses in, log P(C|W) out."""
