"""Shows the reasons: the patterns of a model, the reviews behind one, and a page on complaints."""
