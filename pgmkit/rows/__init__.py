"""A table's rows as numbers: their covariates, and their places on the model's axes."""
