# UNTESTED: this image has never been built or run.
#
#   docker build --file deploy/Dockerfile --tag freeboard .

FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY Cargo.toml Cargo.lock ./
COPY bindings bindings
COPY crates crates
COPY docs docs
COPY examples examples
RUN cargo build --release --locked --package freeboard

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 10001 freeboard
COPY --from=build /source/target/release/freeboard /usr/local/bin/
USER 10001
EXPOSE 8080
ENTRYPOINT ["freeboard"]
