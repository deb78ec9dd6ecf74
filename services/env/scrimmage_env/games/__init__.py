"""Our own games."""
