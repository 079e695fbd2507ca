package process

import (
	"errors"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// filterSystemCalls refuses what Landlock leaves open: sockets, shared memory
// and keys, changing the metadata of a file by its path, and leaving the session.
func filterSystemCalls() error {
	refused := []uint32{
		unix.SYS_SOCKET, unix.SYS_CONNECT, unix.SYS_BIND, unix.SYS_IO_URING_SETUP, unix.SYS_SETSID,
		unix.SYS_SHMGET, unix.SYS_SHMAT, unix.SYS_SHMCTL, unix.SYS_MSGGET, unix.SYS_MSGSND, unix.SYS_MSGRCV,
		unix.SYS_MSGCTL, unix.SYS_SEMGET, unix.SYS_SEMCTL, unix.SYS_MQ_OPEN, unix.SYS_MQ_UNLINK,
		unix.SYS_KEYCTL, unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY, unix.SYS_UNSHARE,
		unix.SYS_FCHMODAT, unix.SYS_FCHMODAT2, unix.SYS_FCHOWNAT,
		unix.SYS_SETXATTR, unix.SYS_LSETXATTR, unix.SYS_SETXATTRAT,
		unix.SYS_REMOVEXATTR, unix.SYS_LREMOVEXATTR, unix.SYS_REMOVEXATTRAT,
	}
	var arch uint32
	switch runtime.GOARCH {
	case "amd64":
		// These older calls have no name on other architectures.
		const chmod, chown, lchown, utime, utimes, futimesat = 90, 92, 94, 132, 235, 261
		arch, refused = unix.AUDIT_ARCH_X86_64, append(refused, chmod, chown, lchown, utime, utimes, futimesat)
	case "arm64":
		arch = unix.AUDIT_ARCH_AARCH64
	default:
		return errors.New("it needs amd64 or arm64")
	}

	// Offsets into struct seccomp_data, and the bit that marks amd64's 32-bit calls.
	const numberAt, archAt, secondLowAt, secondHighAt, x32 = 0, 4, 24, 28, 1 << 30
	load := func(offset uint32) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}
	}
	skip := func(test uint16, value uint32, ifSo, ifNot uint8) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_JMP | test, K: value, Jt: ifSo, Jf: ifNot}
	}
	refuse := unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)}
	allow := unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW}

	filter := []unix.SockFilter{
		load(archAt), skip(unix.BPF_JEQ, arch, 1, 0), refuse,
		load(numberAt), skip(unix.BPF_JGE, x32, 0, 1), refuse,
	}
	for _, number := range refused {
		filter = append(filter, skip(unix.BPF_JEQ, number, 0, 1), refuse)
	}
	filter = append(filter,
		// A pair of stream sockets is a pipe, but a datagram socket can send anywhere.
		skip(unix.BPF_JEQ, unix.SYS_SOCKETPAIR, 0, 4),
		load(secondLowAt), skip(unix.BPF_JSET, unix.SOCK_DGRAM, 0, 1), refuse, allow,
		// Times may be set on an open file, for which the path is null.
		skip(unix.BPF_JEQ, unix.SYS_UTIMENSAT, 0, 5),
		load(secondLowAt), skip(unix.BPF_JEQ, 0, 0, 2), load(secondHighAt), skip(unix.BPF_JEQ, 0, 1, 0), refuse,
		allow,
	)
	program := &unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	if _, _, errno := unix.Syscall(unix.SYS_PRCTL, unix.PR_SET_SECCOMP, unix.SECCOMP_MODE_FILTER, uintptr(unsafe.Pointer(program))); errno != 0 {
		return errno
	}
	return nil
}
