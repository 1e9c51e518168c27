FROM --platform=$BUILDPLATFORM golang:1.27 AS build
ARG TARGETOS TARGETARCH
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath -ldflags='-s -w' -o /out/tellwatt ./cmd/tellwatt && mkdir /out/data

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/tellwatt /tellwatt
COPY --from=build --chown=65532:65532 /out/data /data
COPY --from=build --chown=65532:65532 /out/data /tmp
USER 65532:65532
ENV TELLWATT_JOBS=/data/jobs
WORKDIR /data
VOLUME /data
EXPOSE 8470
ENTRYPOINT ["/tellwatt"]
CMD ["serve", "--data", "/data", "--listen", "0.0.0.0:8470"]
