"""The job service: REST routes, job records, Celery tasks and launchers."""
