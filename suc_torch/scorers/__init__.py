"""The terms of the discriminant D."""
