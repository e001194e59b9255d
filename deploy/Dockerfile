# From the repository's root: docker build -f deploy/Dockerfile -t onegate .
FROM rust:1.100-slim-bookworm AS build
WORKDIR /onegate
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/onegate/target \
    cargo build --release --locked && cp target/release/onegate /usr/local/bin/

# A C library and root certificates. There is no shell and no Postgres, so set DATABASE_URL.
FROM gcr.io/distroless/cc-debian12:nonroot
COPY --from=build /usr/local/bin/onegate /usr/local/bin/onegate
# As a number, which Kubernetes needs for runAsNonRoot.
USER 65532:65532
ENV ONEGATE_API_ADDR=0.0.0.0:8790 ONEGATE_EDGE_ADDR=0.0.0.0:8788 ONEGATE_LOG_FORMAT=json
EXPOSE 8788 8790
ENTRYPOINT ["onegate"]
CMD ["serve"]
