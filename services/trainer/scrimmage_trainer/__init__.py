"""The trainer: a standalone program over a run folder."""
