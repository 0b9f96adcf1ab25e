# From the repository's root: docker build -f deploy/Dockerfile -t ration .

# The compiler runs on the builder's own processor, so no platform needs emulation.
# The older Debian keeps the released binaries usable with glibc 2.36.
FROM --platform=$BUILDPLATFORM rust:1.95-bookworm AS build
ARG BUILDARCH
ARG TARGETARCH
RUN if [ "$TARGETARCH" != "$BUILDARCH" ]; then \
      apt-get update && apt-get install -y --no-install-recommends "crossbuild-essential-$TARGETARCH"; \
    fi
ENV CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_LINKER=x86_64-linux-gnu-gcc \
    CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-gcc
WORKDIR /src
COPY . .
RUN --mount=type=cache,id=ration-registry-$TARGETARCH,target=/usr/local/cargo/registry,sharing=locked \
    --mount=type=cache,id=ration-target-$TARGETARCH,target=/src/target,sharing=locked \
    case "$TARGETARCH" in \
      amd64) target=x86_64-unknown-linux-gnu ;; \
      arm64) target=aarch64-unknown-linux-gnu ;; \
      *) echo "Build for amd64 or arm64, not $TARGETARCH" >&2; exit 1 ;; \
    esac \
 && rustup target add "$target" \
 && cargo build --release --locked --package ration-server --target "$target" \
 && install -D "target/$target/release/ration" /out/ration \
 && ln -s ration /out/ratelimit

# What a release's archives hold: --target binary --output FOLDER
FROM scratch AS binary
COPY --from=build /out/ration /src/LICENSE /

# glibc, libgcc and CA roots, and no shell.
FROM gcr.io/distroless/cc-debian13:nonroot
LABEL org.opencontainers.image.title="Ration" org.opencontainers.image.licenses="Apache-2.0"
# Envoy Gateway, Istio and Contour run /bin/ratelimit.
COPY --from=build /out/ /bin/
COPY LICENSE /usr/share/doc/ration/
USER 65532:65532
# The base's home folder is closed to every other user.
WORKDIR /
EXPOSE 6070 8080 8081
ENTRYPOINT ["/bin/ration"]
