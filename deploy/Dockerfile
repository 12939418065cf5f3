# From the repository's root: docker build -f deploy/Dockerfile -t mullion .
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH
RUN --mount=type=cache,target=/root/.cache/go-build \
    CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath -o /out/processor ./cmd/processor
RUN mkdir /out/state

# This base adds only CA certificates, a user and /tmp.
FROM gcr.io/distroless/static-debian12:nonroot
COPY --from=build /out/processor /usr/local/bin/processor
# A new Docker volume takes its owner from the directory that it covers.
COPY --from=build --chown=65532:65532 /out/state /var/lib/mullion
# A number, so that Kubernetes can verify runAsNonRoot.
USER 65532:65532
EXPOSE 9464
ENTRYPOINT ["/usr/local/bin/processor"]
