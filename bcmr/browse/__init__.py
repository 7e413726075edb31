"""Lists a model's patterns, and finds the reviews behind one."""
