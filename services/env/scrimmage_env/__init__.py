"""The env service: text games served as values."""
