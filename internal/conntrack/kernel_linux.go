package conntrack

import (
	"context"
	"errors"
	"os"
	"syscall"
)

// DumpKernel visits the entries that have MarkBalanced, and costs Open vSwitch nothing. It needs CAP_NET_ADMIN.
// The table is that of the caller's network namespace: a pod's is empty, and gives no error.
func DumpKernel(ctx context.Context, visit func(Entry)) error {
	socket, err := syscall.Socket(syscall.AF_NETLINK, syscall.SOCK_RAW|syscall.SOCK_CLOEXEC, syscall.NETLINK_NETFILTER)
	if err != nil {
		return os.NewSyscallError("socket", err)
	}
	defer syscall.Close(socket)
	if err := syscall.Sendto(socket, dumpRequest(), 0, &syscall.SockaddrNetlink{Family: syscall.AF_NETLINK}); err != nil {
		return os.NewSyscallError("sendto", err)
	}
	// The kernel makes each datagram, of at most 32 KiB, as the last is read. So no read waits.
	buffer := make([]byte, 64<<10)
	for ctx.Err() == nil {
		n, _, err := syscall.Recvfrom(socket, buffer, syscall.MSG_DONTWAIT)
		if errors.Is(err, syscall.EINTR) {
			continue
		} else if err != nil {
			return os.NewSyscallError("recvfrom", err)
		}
		if done, err := decodeDatagram(buffer[:n], visit); done || err != nil {
			return err
		}
	}
	return ctx.Err()
}
