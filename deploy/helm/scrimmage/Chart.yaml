apiVersion: v2
name: scrimmage
description: Train language models by reinforcement learning, on your datasets and on text games.
type: application
version: 0.1.0
appVersion: 0.1.0
# For the `sleep` action in preStop hooks.
kubeVersion: ">=1.30.0-0"
keywords: [reinforcement-learning, grpo, vllm, lora]
