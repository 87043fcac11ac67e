"""N-best lists: one by one, and as padded batches."""
