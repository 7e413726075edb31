"""The command line. It parses and prints; commands import their work only when they run."""
