FROM --platform=$BUILDPLATFORM golang:1.26 AS build
ARG TARGETARCH
ARG GOPROXY
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 GOARCH=$TARGETARCH go build -trimpath -ldflags='-s -w' -o /out/rollcall ./cmd/rollcall \
    && mkdir -p /out/state/rollcall /out/state/rollcall-backups

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/rollcall /usr/bin/rollcall
COPY --from=build --chown=65532:65532 /out/state /var/lib
USER 65532:65532
# Beyond loopback a node demands logins: set ROLLCALL_ADMIN_PASSWORD.
ENV PATH=/usr/bin ROLLCALL_LISTEN=0.0.0.0:8848 ROLLCALL_DATA_DIR=/var/lib/rollcall
VOLUME /var/lib/rollcall
# HTTP, the SDKs' gRPC, and other nodes.
EXPOSE 8848 9848 9849
HEALTHCHECK --interval=10s --start-period=1m CMD ["rollcall", "doctor", "--only-ready"]
ENTRYPOINT ["rollcall"]
CMD ["serve"]
