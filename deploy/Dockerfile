# Untested: no Docker engine has built this. From the repository: docker build --file deploy/Dockerfile .
FROM rust:1.100-trixie AS build
RUN rustup target add wasm32-unknown-unknown
WORKDIR /source
COPY . .
RUN cargo build --locked --release --package tidings

FROM debian:trixie-slim
RUN apt-get update && apt-get install --yes --no-install-recommends ca-certificates tzdata && rm -rf /var/lib/apt/lists/*
COPY --from=build /source/target/release/tidings /usr/local/bin/
USER nobody
ENV TIDINGS_LISTEN=0.0.0.0:8080
EXPOSE 8080
ENTRYPOINT ["tidings"]
CMD ["up"]
