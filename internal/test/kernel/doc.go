// Package kernel tests ovnverify on the kernel's datapath, with pods as network namespaces and real sockets
// as the oracle. Its test binary boots a guest, and runs itself there. "make test-kernel" starts it.
package kernel
