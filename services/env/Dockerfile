# The env, with the word lists that its games need. Build from the repository's root.
# Chess and a few other games of TextArena's need Python 3.12.
ARG BASE_IMAGE=python:3.12.14-slim-bookworm
FROM ${BASE_IMAGE}
ENV PATH=/opt/venv/bin:$PATH PYTHONUNBUFFERED=1
COPY constraints.txt /opt/build/
RUN --mount=source=deploy/images,target=/images /images/install.sh base
COPY pyproject.toml /opt/build/
RUN --mount=source=deploy/images,target=/images /images/install.sh dependencies env
ARG REASONING_GYM=false
RUN --mount=source=deploy/images,target=/images [ $REASONING_GYM = false ] || /images/install.sh reasoning-gym
RUN --mount=target=/source /source/deploy/images/install.sh package
ENV NLTK_DATA=/opt/nltk_data
RUN --mount=source=deploy/images,target=/images /images/install.sh nltk-data $NLTK_DATA
USER 10001:10001
EXPOSE 8001
CMD ["python", "-m", "scrimmage_env", "--host", "0.0.0.0", "--port", "8001"]
