"""Read what a job has left in its run folder, a bounded piece at a time."""
