"""Joint training with Lightning: the losses, the module, its data and its callbacks."""
