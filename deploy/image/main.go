// Image packs static ovnverify binaries into a container image, without a
// container engine or a base image. It is a module of its own so that importers
// of ovnverify do not inherit its dependencies.
//
//	image -tag NAME -o FILE.tar BINARY    for "podman load" or "kind load image-archive"
//	image -tag NAME -push BINARY...       one image for all the binaries' platforms
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

func main() {
	tag := flag.String("tag", "localhost/ovnverify:latest", "the image's `name`")
	output := flag.String("o", "", "write the image to this `file`")
	push := flag.Bool("push", false, "push the image, with Docker's or Podman's saved login")
	flag.Parse()
	if err := run(*tag, *output, *push, flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "image:", err)
		os.Exit(1)
	}
}

func run(tagName, output string, push bool, binaries []string) error {
	tag, err := name.NewTag(tagName)
	switch {
	case err != nil:
		return err
	case push && output == "" && len(binaries) > 0:
		index, err := newIndex(binaries)
		if err != nil {
			return err
		}
		return remote.WriteIndex(tag, index, remote.WithAuthFromKeychain(authn.DefaultKeychain))
	case !push && output != "" && len(binaries) == 1:
		image, err := newImage(binaries[0])
		if err != nil {
			return err
		}
		return tarball.WriteToFile(output, tag, image)
	}
	return errors.New("give -o and one binary, or -push and a binary for each platform")
}
