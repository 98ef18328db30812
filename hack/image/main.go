// Command image wraps static binaries as container images, with no base image and no Docker engine.
//
//	image (-push | [-oci] -out DIRECTORY) REFERENCE ARCH=BINARY...
package main

import (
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

type options struct {
	push bool
	oci  bool
	out  string
	args string
	link string
}

func main() {
	log.SetFlags(0)
	var o options
	flag.BoolVar(&o.push, "push", false, "push one image for all architectures, with Docker's stored credentials")
	flag.StringVar(&o.out, "out", ".", "directory for a tarball of each architecture")
	flag.BoolVar(&o.oci, "oci", false, "also write one OCI archive with all architectures")
	flag.StringVar(&o.args, "args", "", "the binary's default arguments, separated by spaces")
	// The Dockerfile names the binary /program. With this link, the same `kubectl exec` works in either image.
	flag.StringVar(&o.link, "link", "program", "a second path for the binary in the image")
	quiet := flag.Bool("quiet", false, "do not name the files that are written")
	flag.Parse()
	if flag.NArg() < 2 {
		log.Fatal("usage: image (-push | [-oci] -out DIRECTORY) REFERENCE ARCH=BINARY...")
	}
	progress := io.Writer(os.Stderr)
	if *quiet {
		progress = io.Discard
	}
	if err := publish(flag.Arg(0), flag.Args()[1:], o, log.New(progress, "", 0)); err != nil {
		log.Fatal(err)
	}
}

func publish(reference string, binaries []string, o options, progress *log.Logger) error {
	tag, err := name.NewTag(reference, name.StrictValidation)
	if err != nil {
		return err
	}
	format := dockerFormat
	if o.oci {
		format = ociFormat
	}
	var images []mutate.IndexAddendum
	for _, pair := range binaries {
		arch, binary, ok := strings.Cut(pair, "=")
		if !ok {
			return fmt.Errorf("%q is not ARCH=BINARY", pair)
		}
		image, err := wrap(binary, arch, format, o)
		if err != nil {
			return err
		}
		descriptor := v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: arch}}
		images = append(images, mutate.IndexAddendum{Add: image, Descriptor: descriptor})
	}
	index := mutate.AppendManifests(mutate.IndexMediaType(empty.Index, format.index), images...)
	if o.push {
		return remote.WriteIndex(tag, index, remote.WithAuthFromKeychain(authn.DefaultKeychain))
	}

	if err := os.MkdirAll(o.out, 0o755); err != nil {
		return err
	}
	prefix := filepath.Join(o.out, path.Base(tag.RepositoryStr()))
	for _, image := range images {
		file := prefix + "-" + image.Platform.Architecture + ".tar"
		if err := tarball.WriteToFile(file, tag, image.Add.(v1.Image)); err != nil {
			return err
		}
		progress.Printf("%s is %s", file, tag)
	}
	if !o.oci {
		return nil
	}
	progress.Printf("%s.oci.tar is %s", prefix, tag)
	return writeOCIArchive(prefix+".oci.tar", tag, index)
}

// mediaTypes is a format of images. Every registry takes Docker's, but an OCI archive must have OCI's.
type mediaTypes struct{ index, manifest, config, layer types.MediaType }

var (
	dockerFormat = mediaTypes{
		types.DockerManifestList, types.DockerManifestSchema2, types.DockerConfigJSON, types.DockerLayer,
	}
	ociFormat = mediaTypes{types.OCIImageIndex, types.OCIManifestSchema1, types.OCIConfigJSON, types.OCILayer}
)
