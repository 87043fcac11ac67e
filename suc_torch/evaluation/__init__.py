"""Error rates, and the tables and figures that show them."""
