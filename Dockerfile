FROM rust:1-slim-bookworm AS rust

FROM python:3.12-slim AS build
RUN apt-get update \
    && apt-get install --yes --no-install-recommends gcc libc6-dev
COPY --from=rust /usr/local/cargo /usr/local/cargo
COPY --from=rust /usr/local/rustup /usr/local/rustup
ENV CARGO_HOME=/usr/local/cargo RUSTUP_HOME=/usr/local/rustup PATH=/usr/local/cargo/bin:$PATH
WORKDIR /src
COPY . .
RUN pip wheel --constraint requirements.lock --config-settings maturin.build-args=--locked \
    --wheel-dir /wheels ".[anthropic,bedrock,openai]"

FROM python:3.12-slim
# A mounted checkout belongs to another user, and git would not tell its commit.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends git \
    && rm -rf /var/lib/apt/lists/* \
    && git config --system --add safe.directory '*' \
    && groupadd --gid 1000 digline \
    && useradd --uid 1000 --gid 1000 --create-home digline \
    && install --directory --owner digline --group digline /work
RUN --mount=from=build,source=/wheels,target=/wheels \
    pip install --no-cache-dir --no-index /wheels/*.whl
ENV PYTHONDONTWRITEBYTECODE=1
USER 1000:1000
WORKDIR /work
ENTRYPOINT ["digline"]
CMD ["--help"]
