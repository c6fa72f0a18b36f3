package e2e

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify"
	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/ovntest"
)

// A timedFiles has the times at which its dumps and its other files were written.
type timedFiles struct {
	files
	dumped, copied time.Time
}

func (f timedFiles) written(name string) time.Time {
	if name == "flows" || name == "groups" {
		return f.dumped
	}
	return f.copied
}

// dumpEarly saves the bridge, makes a change once the dump's time is surely past, and saves the databases.
func (l lab) dumpEarly(rounding time.Duration, change func()) timedFiles {
	l.t.Helper()
	early := l.saved()
	dumped := time.Now()
	time.Sleep(rounding) // the passing of time is the condition
	change()
	return timedFiles{l.saved().but(files{"flows": early["flows"], "groups": early["groups"]}), dumped, time.Now()}
}

func (f timedFiles) inFolder(t *testing.T) ovnverify.Config {
	t.Helper()
	folder := f.folder(t)
	for name := range f.files {
		require.NoError(t, os.Chtimes(filepath.Join(folder, name), time.Time{}, f.written(name)))
	}
	return ovnverify.Config{From: []string{folder}}
}

// packed writes the files into an archive whose members create begins.
func (f timedFiles) packed(
	t *testing.T, out *bytes.Buffer, archive io.Closer, create func(name string) (io.Writer, error),
) ovnverify.Config {
	t.Helper()
	for name, content := range f.files {
		w, err := create(name)
		require.NoError(t, err)
		_, err = io.WriteString(w, content)
		require.NoError(t, err)
	}
	require.NoError(t, archive.Close())
	return ovnverify.Config{From: []string{files{"archive": out.String()}.folder(t)}}
}

func (f timedFiles) inTar(t *testing.T) ovnverify.Config {
	t.Helper()
	var out bytes.Buffer
	archive := tar.NewWriter(&out)
	return f.packed(t, &out, archive, func(name string) (io.Writer, error) {
		header := &tar.Header{Name: name, Size: int64(len(f.files[name]))}
		header.ModTime = f.written(name).Truncate(time.Second)
		return archive, archive.WriteHeader(header)
	})
}

// inZip has only MS-DOS times, of a clock that is ahead of UTC.
func (f timedFiles) inZip(t *testing.T, ahead time.Duration) ovnverify.Config {
	t.Helper()
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	return f.packed(t, &out, archive, func(name string) (io.Writer, error) {
		header := &zip.FileHeader{Name: name}
		header.SetModTime(f.written(name).Add(ahead)) //nolint:staticcheck // nothing else sets the MS-DOS time
		header.Modified = time.Time{}
		return archive.CreateHeader(header)
	})
}

func requireTooEarly(t *testing.T, config ovnverify.Config) {
	t.Helper()
	replay := recaptured(t, config)
	assert.Equal(t, check(t, config).Findings, check(t, replay).Findings)
	assert.Equal(t, audit(t, config).Findings, audit(t, replay).Findings)
	for _, report := range []*diff.Report{check(t, config), audit(t, config)} {
		require.Equal(t, diff.Unknown, report.Verdict, "%s", report)
		assert.Contains(t, messages(report), "the flows were saved")
		assert.NotContains(t, report.String(), "estart")
	}
}

func TestChangesAfterTheDumpAreNoFault(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{})
	moved, filled := service("moved", "172.30.0.1:80", "10.244.1.3:80"), service("filled", "172.30.0.2:80", "")
	gone := service("gone", "172.30.0.3:80", "10.244.1.4:80")
	l.add(moved, filled, gone)
	saved := l.dumpEarly(2100*time.Millisecond, func() {
		l.SetBackends(moved, "172.30.0.1:80", "10.244.1.4:80")
		l.SetBackends(filled, "172.30.0.2:80", "10.244.1.4:80")
		l.nb("lb-del "+gone.LoadBalancer(), "acl-add node1 to-lport 1000 udp drop")
		l.add(service("new", "172.30.0.4:80", l.AddPod().IPv4.String()+":80"))
	})
	l.requireOK()
	for name, config := range map[string]ovnverify.Config{
		"folder": saved.inFolder(t), "tar": saved.inTar(t), "zip": saved.inZip(t, 0),
		"zip from the east": saved.inZip(t, 330*time.Minute), "zip from the west": saved.inZip(t, -8*time.Hour),
	} {
		t.Run(name, func(t *testing.T) { requireTooEarly(t, config) })
	}

	// Times that say nothing are no excuse.
	past := time.Now().Add(-1000 * time.Hour)
	assert.Equal(t, diff.Broken, saved.check(t).Verdict)
	assert.Equal(t, diff.Broken, check(t, timedFiles{saved.files, past, past}.inTar(t)).Verdict)

	for _, database := range []ovntest.Daemon{ovntest.SouthboundDB, ovntest.NorthboundDB} {
		l.Control(database, "ovsdb-server/compact")
		saved.files = saved.but(files{"nb": l.file("ovnnb_db.db"), "sb": l.file("ovnsb_db.db")})
		saved.copied = time.Now()
		requireTooEarly(t, saved.inFolder(t))
	}
}

func TestFaultBeforeTheDumpStaysAnError(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{})
	postgres := service("postgres", "172.30.0.1:5432", "10.244.1.4:5432")
	l.StageStaleReject(postgres)
	want, wantAudited := errorsOf(l.check()), errorsOf(audit(t, l.config()))
	require.NotEmpty(t, want)
	saved := l.dumpEarly(50*time.Millisecond, func() {
		l.SetBackends(postgres, "172.30.0.1:5432", "10.244.1.4:5432", "10.244.1.3:5432")
		l.AddServices(service("new", "172.30.0.4:80", "10.244.1.3:80"))
		l.NBCtl("--wait=sb", "sync")
	})
	for _, config := range []ovnverify.Config{saved.inFolder(t), recaptured(t, saved.inFolder(t))} {
		assert.Equal(t, want, errorsOf(check(t, config)))
		assert.Subset(t, wantAudited, errorsOf(audit(t, config)))
		assert.Equal(t, diff.Broken, audit(t, config).Verdict)
	}

	// Without their history, the databases cannot tell it from backends that came later. The log can.
	l.Control(ovntest.SouthboundDB, "ovsdb-server/compact")
	l.Control(ovntest.NorthboundDB, "ovsdb-server/compact")
	saved.files = saved.but(files{"nb": l.file("ovnnb_db.db"), "sb": l.file("ovnsb_db.db")})
	saved.copied = time.Now()
	assert.Equal(t, diff.Unknown, check(t, saved.inFolder(t)).Verdict)
	saved.files["ovn-controller.log"] = strings.Join([]string{
		saved.dumped.UTC().Format(time.RFC3339), "00042", "ofctrl", "INFO",
		"OpenFlow error: OFPT_ERROR (OF1.5) (xid=0x1): OFPGMFC_GROUP_EXISTS\n",
	}, "|")
	assert.Equal(t, want, errorsOf(check(t, saved.inFolder(t))))
}
