// Command image wraps static binaries as container images, with no base image and no Docker engine.
//
//	image (-push | -out DIRECTORY) REFERENCE ARCH=BINARY...
package main

import (
	"archive/tar"
	"bytes"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

const user = "65532:65532"

func main() {
	log.SetFlags(0)
	push := flag.Bool("push", false, "push one image for all architectures, with Docker's stored credentials")
	out := flag.String("out", ".", "directory for a tarball of each architecture")
	args := flag.String("args", "", "the binary's default arguments, separated by spaces")
	flag.Parse()
	if flag.NArg() < 2 {
		log.Fatal("usage: image (-push | -out DIRECTORY) REFERENCE ARCH=BINARY...")
	}
	if err := publish(flag.Arg(0), flag.Args()[1:], strings.Fields(*args), *push, *out); err != nil {
		log.Fatal(err)
	}
}

func publish(reference string, binaries, args []string, push bool, out string) error {
	tag, err := name.NewTag(reference, name.StrictValidation)
	if err != nil {
		return err
	}
	index := mutate.IndexMediaType(empty.Index, types.DockerManifestList)
	for _, pair := range binaries {
		arch, binary, ok := strings.Cut(pair, "=")
		if !ok {
			return fmt.Errorf("%q is not ARCH=BINARY", pair)
		}
		image, err := wrap(binary, arch, args)
		if err != nil {
			return err
		}
		descriptor := v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: arch}}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: descriptor})
		if !push {
			file := filepath.Join(out, path.Base(tag.RepositoryStr())+"-"+arch+".tar")
			if err := errors.Join(os.MkdirAll(out, 0o755), tarball.WriteToFile(file, tag, image)); err != nil {
				return err
			}
			log.Printf("%s is %s", file, tag)
		}
	}
	if push {
		return remote.WriteIndex(tag, index, remote.WithAuthFromKeychain(authn.DefaultKeychain))
	}
	return nil
}

// wrap builds an image of one file. The image has no timestamps, so the same binary gives the same digest.
func wrap(binary, arch string, args []string) (v1.Image, error) {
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
	// The Dockerfile names the binary /program. With this link, the same `kubectl exec` works in either image.
	link := &tar.Header{Name: "program", Typeflag: tar.TypeSymlink, Linkname: file, Mode: 0o777}
	if err := errors.Join(err, writer.WriteHeader(link), writer.Close()); err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(archive.Bytes())), nil }
	layer, err := tarball.LayerFromOpener(open, tarball.WithCompressedCaching)
	if err != nil {
		return nil, err
	}
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: "linux", Architecture: arch, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{Entrypoint: []string{"/" + file}, Cmd: args, User: user},
	})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(image, layer)
}
