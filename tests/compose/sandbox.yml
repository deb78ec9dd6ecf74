# What differs in the sandbox, where no image can be pulled and no model downloaded.
x-build: &build
  args: {BASE_IMAGE: "localhost/python:1"}
x-model: &model ["${RIG}/tiny-model:/tiny-model:ro"]

services:
  secrets: {build: *build}
  api: {build: *build}
  beat: {build: *build}
  env: {build: *build}
  worker: {build: *build, volumes: *model}
  sampler: {build: *build, volumes: *model}
  redis: {image: "localhost/redis:1"}
  prometheus: {image: "localhost/prometheus:1"}
  # Neither Debian nor conda-forge has Grafana.
  grafana: {profiles: [unavailable]}
