# From the repository's root: docker build --file deploy/Dockerfile --tag priorwatch .

# This image has the C and C++ compilers, make and perl that librdkafka and OpenSSL need.
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/source/target \
    cargo build --release --locked --bin priorwatch \
    && install --strip target/release/priorwatch /priorwatch

# The same Debian release: glibc, CA certificates and time zones, and no shell.
FROM gcr.io/distroless/cc-debian12:nonroot
COPY --from=build /priorwatch /usr/local/bin/priorwatch
# A number, so that Kubernetes can verify runAsNonRoot.
USER 65532:65532
# A container's loopback cannot be reached from outside it.
ENV PRIORWATCH__HTTP__LISTEN=0.0.0.0:9847
EXPOSE 9847
ENTRYPOINT ["/usr/local/bin/priorwatch"]
CMD ["run", "--config", "/etc/priorwatch/priorwatch.toml"]
