"""The stored model: its files, and searching them."""
