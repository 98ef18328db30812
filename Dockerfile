# docker build --build-arg PROGRAM=ranktable-agent .
# `make image` builds the same images without Docker.
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
ARG PROGRAM=ascendjob-apiserver
ARG TARGETARCH
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
# This includes .git, from which Go records the version that --version prints.
COPY . .
RUN CGO_ENABLED=0 GOARCH=$TARGETARCH go build -trimpath -ldflags='-s -w' -o /program ./cmd/$PROGRAM

FROM scratch
COPY --from=build /program /program
USER 65532:65532
ENTRYPOINT ["/program"]
