package mcpserve

import (
	"context"
	"encoding/binary"
	"fmt"
	"net"
	"net/netip"
	"os"
	"strconv"
	"strings"
	"sync"
)

// AimDB's socket admits only its owner, but every user of a machine can reach a port on loopback. So a
// server without a token serves only its own user. Linux lists each socket with its user; other systems do not.

type peerUserKey struct{}

// withPeerUser is the ConnContext of a server. It lets [isFromUser] find who is at the other end, once for each connection.
func withPeerUser(ctx context.Context, conn net.Conn) context.Context {
	if _, isTCP := conn.(*net.TCPConn); !isTCP {
		return ctx // Whoever serves on another kind of listener, such as a unix socket, decides who reaches it.
	}
	server, _ := conn.LocalAddr().(*net.TCPAddr)
	client, _ := conn.RemoteAddr().(*net.TCPAddr)
	return context.WithValue(ctx, peerUserKey{}, sync.OnceValue(func() string {
		// The kernel gives the table a page at a time, and can skip a line if sockets close meanwhile.
		const tries = 3
		for range tries {
			if user := userOfSocket(client.AddrPort(), server.AddrPort()); user != "" {
				return user
			}
		}
		return ""
	}))
}

// isFromUser reports whether the user with that id has sent the request of that context.
func isFromUser(ctx context.Context, user int) bool {
	peerUser, isTCP := ctx.Value(peerUserKey{}).(func() string)
	return !isTCP || peerUser() == strconv.Itoa(user)
}

// userOfSocket returns the id of the user whose socket connects those addresses, or "" if that cannot be told.
func userOfSocket(from, to netip.AddrPort) string {
	const localColumn, remoteColumn, userColumn, inodeColumn = 1, 2, 7, 9
	// A client may reach an IPv4 address through an IPv6 socket, as Java's do.
	for path, size := range map[string]int{"/proc/net/tcp": net.IPv4len, "/proc/net/tcp6": net.IPv6len} {
		if size == net.IPv4len && !from.Addr().Unmap().Is4() {
			continue
		}
		table, _ := os.ReadFile(path) // Without the table nobody is admitted.
		local, remote := listedForm(from, size), listedForm(to, size)
		for line := range strings.Lines(string(table)) {
			columns := strings.Fields(line)
			// A socket that has been closed has no inode, and is listed as root's whoever had it.
			if len(columns) > inodeColumn && columns[localColumn] == local && columns[remoteColumn] == remote && columns[inodeColumn] != "0" {
				return columns[userColumn]
			}
		}
	}
	return ""
}

// listedForm writes an address of that many bytes as Linux lists it: in words of 32 bits in the machine's byte order.
func listedForm(address netip.AddrPort, size int) string {
	bytes := address.Addr().As16()
	var text strings.Builder
	for i := len(bytes) - size; i < len(bytes); i += 4 {
		fmt.Fprintf(&text, "%08X", binary.NativeEndian.Uint32(bytes[i:]))
	}
	return fmt.Sprintf("%s:%04X", text.String(), address.Port())
}
