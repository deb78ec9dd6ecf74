"""Jobs: their records, the rules that move them, and the work that follows from those."""
