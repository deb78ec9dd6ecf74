# The sampler on a GPU: vLLM's official image and our launcher. Build from the repository's root.
ARG BASE_IMAGE=vllm/vllm-openai:v0.32.0
FROM ${BASE_IMAGE}
RUN --mount=source=deploy/images,target=/images /images/install.sh user
# Without our constraints, so that the libraries that vLLM came with keep their versions.
RUN --mount=target=/source uv pip install --system --no-cache --compile-bytecode /source
ENV HF_HOME=/cache/huggingface VLLM_CACHE_ROOT=/cache/vllm HF_HUB_DISABLE_TELEMETRY=1
USER 10001:10001
WORKDIR /tmp
EXPOSE 8000
ENTRYPOINT ["python3", "-m", "scrimmage_vllm"]
