"""What a pattern is, when it is kept and what it weighs: shared by counting and by lookup."""
