"""Stan programs as plain data: the fragments that parts write, and the source they make."""
