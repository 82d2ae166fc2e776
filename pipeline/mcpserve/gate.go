package mcpserve

import (
	"crypto/sha256"
	"crypto/subtle"
	"hash/maphash"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"runtime"
	"strings"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
	"golang.org/x/time/rate"

	"aimpipe/internal/fault"
)

// Requests a second from one address. As many again may come in a burst, and a request that is
// early by up to maxDelay is held back, so that a script that awaits its answers is never refused.
const (
	remoteRate = 100
	localRate  = 5000
	maxDelay   = time.Second
)

// gate decides which HTTP requests are served.
type gate struct {
	token []byte // hashed, so that comparing does not give its length away; nil if there is none
	// onlyUser is the one user of this machine who is served, or anyUser.
	onlyUser int
	local    *rate.Limiter
	// Addresses share these by a hash, which bounds their number without a sweep.
	remote [1024]*rate.Limiter
	seed   maphash.Seed
}

const anyUser = -1

func newGate(options HTTPOptions) *gate {
	g := &gate{onlyUser: anyUser, local: rate.NewLimiter(localRate, localRate), seed: maphash.MakeSeed()}
	for i := range g.remote {
		g.remote[i] = rate.NewLimiter(remoteRate, remoteRate)
	}
	if options.Token != "" {
		g.token = digest(options.Token)
	} else if !options.Open && runtime.GOOS == "linux" {
		g.onlyUser = os.Geteuid()
	}
	return g
}

func digest(token string) []byte {
	sum := sha256.Sum256([]byte(token))
	return sum[:]
}

// guard checks Origin, the rate, and the token or the user. mcp-go checks Host, where the address is loopback.
func (g *gate) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		deny := func(status int, cause *fault.Error) {
			refuse(w, status, message{}, newRPCError(mcp.INVALID_REQUEST, cause))
		}
		switch {
		case !trustedOrigin(r):
			deny(http.StatusForbidden, fault.New(fault.CodeNotAllowed, "a web page may not call this server").
				WithHint("send no Origin header"))
		case !g.inTime(r):
			deny(http.StatusTooManyRequests, fault.New(fault.CodeLimit,
				"this address is over the limit of %.0f requests a second", g.limiter(r).Limit()).WithHint("slow down"))
		case !g.authorized(r):
			w.Header().Set("WWW-Authenticate", "Bearer")
			deny(http.StatusUnauthorized, fault.New(fault.CodeDenied, "the bearer token is missing or wrong").
				WithHint("send the header Authorization: Bearer TOKEN"))
		case g.onlyUser != anyUser && !isFromUser(r.Context(), g.onlyUser):
			deny(http.StatusForbidden, fault.New(fault.CodeDenied, "without a token, this server serves only the user who started it").
				WithHint("start it with AIMPIPE_HTTP_TOKEN, and send the header Authorization: Bearer TOKEN"))
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// onlyLocalNames does for another route what mcp-go does for its own: on loopback, a foreign Host
// is a page that has rebound its name to this server.
func onlyLocalNames(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		local, _ := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
		host := (&url.URL{Host: r.Host}).Hostname()
		if local != nil && local.IP.IsLoopback() && host != "localhost" && !net.ParseIP(host).IsLoopback() {
			http.Error(w, "call this server as localhost or 127.0.0.1", http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// trustedOrigin accepts no Origin, or the server's own by an address. A name in DNS is not
// enough: a page could have rebound its own name to this server.
func trustedOrigin(r *http.Request) bool {
	if _, sent := r.Header["Origin"]; !sent {
		return true
	}
	origin, err := url.Parse(r.Header.Get("Origin"))
	if err != nil || origin.Host != r.Host {
		return false
	}
	_, err = netip.ParseAddr(origin.Hostname())
	return err == nil || origin.Hostname() == "localhost"
}

func (g *gate) authorized(r *http.Request) bool {
	if g.token == nil {
		return true
	}
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	return strings.EqualFold(scheme, "Bearer") && subtle.ConstantTimeCompare(digest(strings.TrimSpace(token)), g.token) == 1
}

func (g *gate) limiter(r *http.Request) *rate.Limiter {
	address := peerOf(r)
	if !address.IsValid() || address.IsLoopback() {
		return g.local
	}
	return g.remote[maphash.Comparable(g.seed, address)%uint64(len(g.remote))]
}

func (g *gate) inTime(r *http.Request) bool {
	reservation := g.limiter(r).Reserve()
	delay := reservation.Delay()
	if delay > maxDelay {
		reservation.Cancel()
		return false
	}
	time.Sleep(delay)
	return true
}
