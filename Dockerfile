# The ddlq command, for an unprivileged user. See docs/installing.md.
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --locked --profile dist

FROM debian:bookworm-slim
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /source/target/dist/ddlq /usr/local/bin/
RUN useradd --system --uid 10001 --create-home --home-dir /var/lib/ddlq ddlq
USER 10001
WORKDIR /var/lib/ddlq
EXPOSE 50051
ENTRYPOINT ["ddlq"]
