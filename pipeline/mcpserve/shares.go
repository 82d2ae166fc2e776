package mcpserve

import (
	"context"
	"net/http"
	"net/netip"
	"strings"
	"sync"

	"github.com/mark3labs/mcp-go/server"
)

// On an open server an address gets a quarter of each limit, and a session an eighth. Sessions cost
// nothing to open, so theirs only keeps the clients behind one address from starving each other.
const (
	addressParts = 4
	sessionParts = 8
)

// sender is who sent a request, as far as HTTP tells. Those at one address without a session are one client.
type sender struct {
	address netip.Addr
	session string
}

// peerOf returns the address that a request came from. One machine commonly has a whole IPv6 /64.
func peerOf(r *http.Request) netip.Addr {
	peer, _ := netip.ParseAddrPort(r.RemoteAddr) // a listener that is not TCP has no address
	return machineOf(peer.Addr())
}

func machineOf(address netip.Addr) netip.Addr {
	address = address.Unmap()
	if address.Is6() && !address.IsLoopback() {
		return netip.PrefixFrom(address, 64).Masked().Addr()
	}
	return address
}

// senderOf believes a proxy on this machine, which adds the address that it serves last.
func senderOf(r *http.Request) sender {
	from := sender{peerOf(r), r.Header.Get(server.HeaderKeySessionID)}
	hops := strings.Split(strings.Join(r.Header.Values("X-Forwarded-For"), ","), ",")
	if served, err := netip.ParseAddr(strings.TrimSpace(hops[len(hops)-1])); err == nil && from.address.IsLoopback() {
		from.address = machineOf(served)
	}
	return from
}

// shares keeps each client to its part of some slots. With no slots it keeps nobody to anything.
type shares struct {
	slots int

	mu        sync.Mutex
	byAddress map[netip.Addr]int
	bySender  map[sender]int
	freed     chan struct{} // closed, and made anew, whenever a slot comes back
}

func newShares(slots int, open bool) *shares {
	if !open {
		return &shares{}
	}
	return &shares{slots: slots, byAddress: map[netip.Addr]int{}, bySender: map[sender]int{}, freed: make(chan struct{})}
}

// tryTake counts a slot for the client if that is within its share. If not, freed tells when to try again.
func (s *shares) tryTake(from sender) (taken bool, freed <-chan struct{}) {
	if s.slots == 0 {
		return true, nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byAddress[from.address] >= s.slots/addressParts || s.bySender[from] >= s.slots/sessionParts {
		return false, s.freed
	}
	s.byAddress[from.address]++
	s.bySender[from]++
	return true, nil
}

// take waits until a slot is within the client's share, unless ctx ends.
func (s *shares) take(ctx context.Context, from sender) bool {
	for {
		taken, freed := s.tryTake(from)
		if taken {
			return true
		}
		select {
		case <-freed:
		case <-ctx.Done():
			return false
		}
	}
}

func (s *shares) release(from sender) {
	if s.slots == 0 {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	countDown(s.byAddress, from.address)
	countDown(s.bySender, from)
	close(s.freed)
	s.freed = make(chan struct{})
}

func countDown[K comparable](counts map[K]int, key K) {
	counts[key]--
	if counts[key] == 0 {
		delete(counts, key)
	}
}
