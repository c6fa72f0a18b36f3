package networks

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify/internal/unixsocket"
	"github.com/ovnverify/ovnverify/ovntest"
)

// A network's folder has these files, and a folder for each trial.
const (
	commandsFile = "network.txt"
	// trialsFile is written last, so a folder that has it is whole.
	trialsFile = "trials.json"
)

var trialFolders = []string{"whole", "damaged"}

func saveTrials(t *testing.T, folder string, n network, trials []*trial) {
	t.Helper()
	data, err := json.Marshal(trials)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(folder, commandsFile), []byte(n.String()), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(folder, "unfinished"), data, 0o600))
	require.NoError(t, os.Rename(filepath.Join(folder, "unfinished"), filepath.Join(folder, trialsFile)))
}

func loadTrials(folder string) (trials []*trial, err error) {
	commands, err := os.ReadFile(filepath.Join(folder, commandsFile))
	if err != nil {
		return nil, err
	}
	data, err := os.ReadFile(filepath.Join(folder, trialsFile))
	if err == nil {
		err = json.Unmarshal(data, &trials)
	}
	for i, t := range trials {
		t.folder, t.commands = filepath.Join(folder, trialFolders[i]), string(commands)
	}
	return trials, err
}

// saveAtRest saves again if a router or a switch has learnt a MAC meanwhile, so that its row and its flows go together.
func (l *lab) saveAtRest(folder string) {
	learnt := func() (rows string) {
		for zone := range l.built.zones() {
			rows += l.nodes[zone].Run("ovn-sbctl", "--bare", "--", "--columns=_uuid,mac", "list", "MAC_Binding",
				"--", "--columns=_uuid,mac", "list", "FDB")
		}
		return rows
	}
	for before, after := "?", learnt(); before != after; before, after = after, learnt() {
		l.sync()
		l.save(folder)
	}
}

// save writes a folder for each node. It holds the daemons' own files and
// replies, and not a capture, which has only what today's checks read.
func (l *lab) save(folder string) {
	require.NoError(l.t, os.RemoveAll(folder))
	for chassis, node := range l.nodes {
		path := func(name string) string { return filepath.Join(folder, node.Name, name) }
		write := func(name string, data []byte) { require.NoError(l.t, os.WriteFile(path(name), data, 0o600)) }
		require.NoError(l.t, os.MkdirAll(path(""), 0o700))
		for name, daemon := range map[string]ovntest.Daemon{
			"conf.db": ovntest.LocalDB, "ovnnb_db.db": ovntest.NorthboundDB, "ovnsb_db.db": ovntest.SouthboundDB,
		} {
			if daemon != ovntest.LocalDB && l.built.zoneOf(chassis) != chassis {
				require.NoError(l.t, os.Link(filepath.Join(folder, l.nodes[0].Name, name), path(name)))
				continue
			}
			node.Control(daemon, "ovsdb-server/compact") // the file's log has all earlier networks
			data, err := os.ReadFile(filepath.Join(node.Dir, name))
			require.NoError(l.t, err)
			write(name, data)
		}

		flows, groups := l.dump(node, allFlows), l.dump(node, allGroups)
		write("flows.bin", flows)
		write("groups.bin", groups)
		write("manifest.json", manifest(node.Name, flows, groups))
		for _, p := range l.built.parts {
			if bridge := "br-" + p.physnet; p.physnet != "" && p.chassis == chassis {
				write(bridge+".flows.txt", []byte(node.OFCtl("--no-names", "dump-flows", bridge)))
			}
		}
	}
}

// manifest vouches that the dumps are whole, as a live check or a capture knows. It calls them as a capture does too.
func manifest(chassis string, flows, groups []byte) []byte {
	return fmt.Appendf(nil, `{"format":"ovnverify-capture","version":2,"created":%q,"chassis":%q,"bridge":"br-int",`+
		`"whole":true,"sha256":{"flows.bin":"%x","flows.txt":"%[3]x","groups.bin":"%x","groups.txt":"%[4]x"}}`,
		time.Now().Format(time.RFC3339Nano), chassis, sha256.Sum256(flows), sha256.Sum256(groups))
}

// These are OpenFlow 1.5. No group here is large enough for a request for all to do harm.
const (
	hello    = "0600000800000001"
	allFlows = "0612003800000002" + "0001000000000000" + "ff000000ffffffffffffffff00000000" +
		"00000000000000000000000000000000" + "0001000400000000"
	allGroups = "0612001800000002" + "0007000000000000" + "fffffffc00000000"
)

// dump returns the bridge's replies, which "ovs-ofctl ofp-parse" prints. That is many times quicker than text.
func (l *lab) dump(node *ovntest.Node, request string) (replies []byte) {
	const errorMessage, multipartReply, moreFollow = 1, 19, 1
	conn, err := unixsocket.Dial(l.t.Context(), filepath.Join(node.Dir, "br-int.mgmt"))
	require.NoError(l.t, err)
	defer conn.Close()
	data, err := hex.DecodeString(hello + request)
	require.NoError(l.t, err)
	_, err = conn.Write(data)
	require.NoError(l.t, err)
	for {
		header := make([]byte, 8)
		_, err := io.ReadFull(conn, header)
		require.NoError(l.t, err)
		body := make([]byte, int(binary.BigEndian.Uint16(header[2:]))-len(header))
		_, err = io.ReadFull(conn, body)
		require.NoError(l.t, err)
		require.NotEqualValues(l.t, errorMessage, header[1], "the bridge refuses the request")
		if header[1] == multipartReply {
			if replies = append(append(replies, header...), body...); body[3]&moreFollow == 0 {
				return replies
			}
		}
	}
}
