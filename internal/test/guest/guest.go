// Package guest boots a throw-away Linux under software emulation, for the tests that need a
// kernel of their own. It takes neither root nor KVM. All of the guest's files are in its initramfs.
package guest

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// A Guest is a machine that has yet to boot.
type Guest struct {
	*Files
	// MemoryMiB must hold the files too.
	MemoryMiB int
	// Tap, if set, becomes eth0. Without it, the guest has no network device.
	Tap string
}

// New returns a guest with OVN, iproute2, conntrack, busybox and the kernel's datapath. It skips the
// test unless $OVNVERIFY_GUEST lists the folders of Debian's unpacked packages, as the make target does.
func New(tb testing.TB, target string) *Guest {
	tb.Helper()
	trees := filepath.SplitList(os.Getenv("OVNVERIFY_GUEST"))
	if len(trees) == 0 || testing.Short() {
		tb.Skipf(`"make %s" runs this`, target)
	}
	g := &Guest{Files: &Files{tb: tb, trees: trees}, MemoryMiB: 1024}
	g.AddPrograms("busybox", "ip", "conntrack",
		"ovsdb-server", "ovsdb-tool", "ovsdb-client", "ovs-vsctl", "ovs-ofctl", "ovs-appctl",
		"ovn-northd", "ovn-controller", "ovn-nbctl", "ovn-sbctl", "ovn-appctl")
	g.AddProgram("usr/sbin/ovs-vswitchd", g.Find("usr/lib/openvswitch-switch/ovs-vswitchd"))
	for _, schema := range []string{"ovn/ovn-nb", "ovn/ovn-sb", "openvswitch/vswitch"} {
		name := "usr/share/" + schema + ".ovsschema"
		g.AddFile(name, g.Find(name))
	}
	g.AddModules("openvswitch", "veth", "nf_conntrack_netlink")
	return g
}

// initScript leaves the initramfs for a bind mount of itself, since containers cannot pivot from the former.
const initScript = `#!/usr/bin/busybox sh
export PATH=/usr/sbin:/usr/bin HOME=/root
if [ "$1" != moved ]; then
	busybox mkdir -p /moved /proc /sys /dev /run /tmp /root /etc /var/lib /var/log
	/usr/bin/busybox --install -s /usr/bin
	ln -s usr/bin /bin; ln -s usr/lib /lib; ln -s usr/lib64 /lib64; ln -s ../run /var/run
	mount --bind / /moved && cd /moved && mount --move . / && exec chroot . /init moved
fi
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs dev /dev
chmod 755 /
chmod 1777 /tmp
for module in /modules/*; do insmod "$module"; done
ip link set lo up
sh -e /job
echo "` + statusPrefix + `$?"
poweroff -f
`

const statusPrefix = "the guest's job ended with "

// Run boots the guest, runs a shell script there as root, and copies its output to console.
// It returns an error unless the script succeeds. The guest ends with the test at the latest.
func (g *Guest) Run(script string, console io.Writer) error {
	return g.Start(script, console)()
}

// Start is Run, but returns a function that waits for the end.
func (g *Guest) Start(script string, console io.Writer) (wait func() error) {
	g.tb.Helper()
	g.Add("init", []byte(initScript))
	g.Add("job", []byte(script))
	initramfs := filepath.Join(g.tb.TempDir(), "initramfs")
	require.NoError(g.tb, os.WriteFile(initramfs, g.cpio(), 0o600))

	cmd := g.emulator(initramfs)
	output, err := cmd.StdoutPipe()
	require.NoError(g.tb, err)
	cmd.Stderr = cmd.Stdout
	require.NoError(g.tb, cmd.Start())
	var status string
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		for lines := bufio.NewReader(output); ; {
			line, err := lines.ReadString('\n')
			line = strings.TrimRight(line, "\r\n")
			if _, code, found := strings.Cut(line, statusPrefix); found {
				status = code
			}
			fmt.Fprintln(console, line)
			if err != nil {
				break
			}
		}
		_ = cmd.Wait() // only the job's status counts
	}()
	g.tb.Cleanup(func() { <-ended })
	return func() error {
		<-ended
		if status != "0" {
			return fmt.Errorf("the guest's job has the status %q, and the emulator %v", status, cmd.ProcessState)
		}
		return nil
	}
}

// emulator runs Debian's QEMU with that release's own loader and libraries.
func (g *Guest) emulator(initramfs string) *exec.Cmd {
	qemu := g.Find("usr/bin/qemu-system-x86_64")
	usr := filepath.Dir(filepath.Dir(qemu))
	libraries := filepath.Join(usr, "lib", triplet)
	network := "none"
	if g.Tap != "" {
		network = "tap,script=no,downscript=no,model=virtio-net-pci,ifname=" + g.Tap
	}
	// The kernel's options only save time: its self-tests and defences are slow to emulate.
	const options = "console=ttyS0 quiet loglevel=1 panic=-1 " +
		"cryptomgr.notests mitigations=off nokaslr init_on_alloc=0 tsc=reliable no_timer_check"
	cmd := exec.CommandContext(g.tb.Context(), filepath.Join(libraries, loader), "--library-path", libraries, qemu,
		"-L", filepath.Join(usr, "share/qemu"), "-L", filepath.Join(usr, "share/seabios"),
		"-nodefaults", "-no-user-config", "-no-reboot", "-display", "none", "-serial", "stdio",
		"-accel", "tcg", "-m", fmt.Sprint(g.MemoryMiB), "-nic", network, "-global", "virtio-net-pci.romfile=",
		"-kernel", g.Find("boot/vmlinuz-*"), "-initrd", initramfs, "-append", options)
	cmd.SysProcAttr = DieWithParent()
	return cmd
}
