package deploy

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/ovnverify/ovnverify"
	"github.com/ovnverify/ovnverify/diff"
)

// An image is one that has been unpacked.
type image struct {
	root       string
	entrypoint []string
}

func buildImage(t *testing.T) image {
	t.Helper()
	dir, root := t.TempDir(), t.TempDir()
	untar := func(archive, into string) {
		out, err := exec.CommandContext(t.Context(), "tar", "-xf", filepath.Join(dir, archive), "-C", into).CombinedOutput()
		require.NoError(t, err, "%s", out)
	}
	goTool(t, deployed("image"), "run", "-trimpath", ".", "-o", filepath.Join(dir, "image.tar"), staticBinary(t))
	untar("image.tar", dir)
	var manifests []struct {
		Config string
		Layers []string
	}
	require.NoError(t, json.Unmarshal(read(t, filepath.Join(dir, "manifest.json")), &manifests))
	for _, layer := range manifests[0].Layers {
		untar(layer, root)
	}
	var file struct{ Config struct{ Entrypoint []string } }
	require.NoError(t, json.Unmarshal(read(t, filepath.Join(dir, manifests[0].Config)), &file))
	return image{root, file.Config.Entrypoint}
}

// command sees no file and no variable but the image's.
func (i image) command(t *testing.T, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), i.entrypoint[0], slices.Concat(i.entrypoint[1:], args)...)
	cmd.Dir, cmd.Env, cmd.SysProcAttr = "/", []string{}, &syscall.SysProcAttr{Chroot: i.root}
	if os.Geteuid() != 0 {
		cmd.SysProcAttr.Cloneflags = syscall.CLONE_NEWUSER
		cmd.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
		cmd.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}}
	}
	return cmd
}

type container struct {
	Args   []string
	Mounts []struct {
		Name string
		Path string `yaml:"mountPath"`
	} `yaml:"volumeMounts"`
}

func daemonSetContainer(t *testing.T) container {
	t.Helper()
	for objects := yaml.NewDecoder(bytes.NewReader(read(t, deployed("base/ovnverify.yaml")))); ; {
		var object struct {
			Kind string
			Spec struct {
				Template struct {
					Spec struct{ Containers []container }
				}
			}
		}
		require.NoError(t, objects.Decode(&object))
		if object.Kind == "DaemonSet" {
			return object.Spec.Template.Spec.Containers[0]
		}
	}
}

// It fetches the image builder's modules, so only "make test" runs it.
func TestImageWatchesANodeAsTheDaemonSetWould(t *testing.T) {
	if os.Getenv("OVNVERIFY_REQUIRE_OVN") == "" {
		t.Skip(`"make test" runs this`)
	}
	node, image, container := brokenNode(t), buildImage(t), daemonSetContainer(t)
	for _, mount := range container.Mounts {
		folder := filepath.Join(image.root, mount.Path)
		require.NoError(t, os.MkdirAll(folder, 0o755))
		if mount.Name == "openvswitch" {
			for _, socket := range []string{"db.sock", "br-int.mgmt", "ovnnb_db.sock", "ovnsb_db.sock"} {
				require.NoError(t, os.Link(filepath.Join(node.Dir, socket), filepath.Join(folder, socket)))
			}
		}
	}
	after := serve(t, image.command(t, append(container.Args, "--listen=127.0.0.1:0", "--settle=0s")...))
	address, saved := after("listen="), after(`msg="capture saved" path=`)

	report, err := get(t, "http://"+address+"/report")
	require.NoError(t, err)
	assert.Regexp(t, "(?s)^BROKEN node1.*demo/db", string(report))

	// The image has no tar, which "kubectl cp" needs, so this is how a capture gets out.
	capture, err := image.command(t, "capture", "-", "--from", saved).Output()
	require.NoError(t, err)
	copied := filepath.Join(t.TempDir(), "capture.tar.gz")
	require.NoError(t, os.WriteFile(copied, capture, 0o600))
	replayed, err := ovnverify.Check(t.Context(), ovnverify.Config{From: []string{copied}})
	require.NoError(t, err)
	assert.Equal(t, diff.Broken, replayed.Verdict)
}
