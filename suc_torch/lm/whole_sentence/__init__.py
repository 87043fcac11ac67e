"""Features of a whole sentence, for the exponential LM of Paciorek and Rosenfeld."""
