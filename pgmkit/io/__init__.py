"""Users' files and tables, made ready for a model."""
