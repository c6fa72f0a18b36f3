package live

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/ovn/ctllog"
	"github.com/ovnverify/ovnverify/internal/ovsdb/tables"
)

// logTail is how much of the log's end is read. An error that matters is repeated, or recent.
const logTail = 1 << 20

// AddLog reads the end of ovn-controller's log file. A node need not have one,
// or let it be read, so there is no error.
func (l *Live) AddLog(ctx context.Context, e *evidence.Evidence) {
	e.Log = nil
	if l.Remote != nil {
		pick := func(r io.Reader) (err error) {
			e.Log, err = ctllog.Read(r)
			return err
		}
		// The node's own shell knows its OVN_LOGDIR.
		script := fmt.Sprintf(`tail -c %d "${OVN_LOGDIR:-/var/log/ovn}/ovn-controller.log"`, logTail)
		_ = l.Remote.Stream(ctx, pick, "sh", "-c", script)
		return
	}
	for _, folder := range l.logFolders() {
		if file, err := os.Open(filepath.Join(folder, "ovn-controller.log")); err == nil {
			defer file.Close()
			_, _ = file.Seek(-logTail, io.SeekEnd) // a shorter file is read from its start
			e.Log, _ = ctllog.Read(file)
			break
		}
	}
}

func (l *Live) logFolders() []string {
	if own := l.getenv("OVN_LOGDIR"); own != "" {
		return []string{own}
	}
	folders := []string{l.switchFolder()} // a sandbox keeps all in one folder
	if l.getenv("OVN_RUNDIR") != "" {
		return folders // and must never get the host's log
	}
	for _, root := range l.roots() {
		for _, folder := range []string{"ovn", "openvswitch", "kolla/openvswitch"} {
			folders = append(folders, root+"/var/log/"+folder)
		}
	}
	return folders
}

// unusualNorthbound returns where that database answered, unless ovn-nbctl would find it by itself.
func (l *Live) unusualNorthbound() string {
	address := l.absolute(l.address(tables.NorthboundDB))
	switch address {
	case l.getenv("OVN_NB_DB"), "unix:" + filepath.Join(l.getenv("OVN_RUNDIR"), "ovnnb_db.sock"),
		"unix:/var/run/ovn/ovnnb_db.sock":
		return ""
	}
	return address
}
