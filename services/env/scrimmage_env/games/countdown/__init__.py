"""Countdown: reach a target with the given numbers and + - * /."""
