# The API, and on Kubernetes the worker and beat. Build from the repository's root.
ARG BASE_IMAGE=python:3.11.16-slim-bookworm
FROM ${BASE_IMAGE}
ENV PATH=/opt/venv/bin:$PATH PYTHONUNBUFFERED=1
COPY constraints.txt /opt/build/
RUN --mount=source=deploy/images,target=/images /images/install.sh base
COPY pyproject.toml /opt/build/
RUN --mount=source=deploy/images,target=/images /images/install.sh dependencies api
RUN --mount=target=/source /source/deploy/images/install.sh package
USER 10001:10001
EXPOSE 8080
CMD ["python", "-m", "scrimmage_api", "--host", "0.0.0.0", "--port", "8080"]
