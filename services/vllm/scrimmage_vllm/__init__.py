"""The sampler: a vLLM launcher, and a transformers engine behind the same protocol."""
