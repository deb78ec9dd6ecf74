"""The whole service on one machine, which is what `scrimmage up` runs."""
