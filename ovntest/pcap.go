package ovntest

import (
	"encoding/binary"
	"io"
	"os"
)

func (n *Node) pcap(port string) string { return n.path(port + ".pcap") }

// received returns the frames that left the node's ports since the last call.
func (n *Node) received() (frames []frame) {
	n.t.Helper()
	for port := range n.pcapRead {
		for _, data := range n.left(port) {
			if f := parseFrame(data); f.protocol != "" {
				f.port = port
				frames = append(frames, f)
			}
		}
	}
	return frames
}

// left returns the frames that left one port since the last call.
func (n *Node) left(port string) (frames [][]byte) {
	n.t.Helper()
	const recordHeader = 16
	data, err := n.unread(port)
	if err != nil {
		n.t.Fatalf("ovntest: %v", err)
	}
	for len(data) >= recordHeader {
		end := recordHeader + int(binary.NativeEndian.Uint32(data[8:]))
		if end > len(data) {
			break // still being written
		}
		frames, data = append(frames, data[recordHeader:end]), data[end:]
		n.pcapRead[port] += int64(end)
	}
	return frames
}

func (n *Node) unread(port string) ([]byte, error) {
	const fileHeader = 24
	if info, err := os.Stat(n.pcap(port)); err != nil || info.Size() <= fileHeader+n.pcapRead[port] {
		return nil, err
	}
	f, err := os.Open(n.pcap(port))
	if err != nil {
		return nil, err
	}
	defer f.Close()
	if _, err := f.Seek(fileHeader+n.pcapRead[port], io.SeekStart); err != nil {
		return nil, err
	}
	return io.ReadAll(f)
}

// size returns 0 for a file that is not there.
func size(path string) int64 {
	info, err := os.Stat(path)
	if err != nil {
		return 0
	}
	return info.Size()
}
