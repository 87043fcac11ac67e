"""The discriminant, the decision rule, and the model that users save and load."""
