package main

import (
	"archive/tar"
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

const user = "65532:65532"

// wrap builds an image of one file. The image has no timestamps, so the same binary gives the same digest.
func wrap(binary, arch string, format mediaTypes, o options) (v1.Image, error) {
	content, err := os.ReadFile(binary)
	if err != nil {
		return nil, err
	}
	var archive bytes.Buffer
	writer := tar.NewWriter(&archive)
	file := filepath.Base(binary)
	if err := writer.WriteHeader(&tar.Header{Name: file, Mode: 0o555, Size: int64(len(content))}); err != nil {
		return nil, err
	}
	_, err = writer.Write(content)
	link := &tar.Header{Name: o.link, Typeflag: tar.TypeSymlink, Linkname: "/" + file, Mode: 0o777}
	if err := errors.Join(err, writer.WriteHeader(link), writer.Close()); err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(archive.Bytes())), nil }
	layer, err := tarball.LayerFromOpener(open, tarball.WithCompressedCaching, tarball.WithMediaType(format.layer))
	if err != nil {
		return nil, err
	}
	base := mutate.ConfigMediaType(mutate.MediaType(empty.Image, format.manifest), format.config)
	image, err := mutate.ConfigFile(base, &v1.ConfigFile{
		OS: "linux", Architecture: arch, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{Entrypoint: []string{"/" + file}, Cmd: strings.Fields(o.args), User: user},
	})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(image, layer)
}
