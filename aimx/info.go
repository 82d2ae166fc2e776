package aimx

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	"github.com/tidwall/gjson"

	"aimpipe/aimx/internal/wire"
	"aimpipe/internal/fault"
)

// Info is how an instance introduces itself.
type Info struct {
	Version     string   `json:"version"` // of AimX
	Server      string   `json:"server"`
	Permissions []string `json:"permissions"`
	// WritableRecords holds keys on every version, although AimX 1.0 sends type names.
	WritableRecords  []string `json:"writable_records"`
	MaxSubscriptions *int     `json:"max_subscriptions"`
	Authenticated    bool     `json:"authenticated"`

	// The rest comes from instance.info, which AimX has since 3.1.

	Name        string          `json:"instance_name,omitempty"`
	UID         string          `json:"instance_uid,omitempty"`
	CoreVersion string          `json:"aimdb_version,omitempty"`
	Build       json.RawMessage `json:"build,omitempty"`
}

func (info Info) mayWrite() bool { return slices.Contains(info.Permissions, "write") }

// Info returns the instance's greeting and how many records it has, after checking that it still answers.
func (c Client) Info(ctx context.Context) (info Info, records int, err error) {
	if c.standIn != nil {
		hello, _ := c.standIn.Reply(ctx, "hello") // another tool's file has none
		_ = json.Unmarshal(hello, &info)
		info.Permissions = []string{"read"}
		info.WritableRecords = append([]string{}, slices.Sorted(slices.Values(info.WritableRecords))...)
		records, err = c.standIn.listings.count(ctx)
		return info, records, err
	}
	info, err = read(ctx, c, func(s *session) (Info, error) {
		if err := c.ping(ctx, s); err != nil {
			return Info{}, err
		}
		info, err := s.greeting(ctx)
		if err != nil {
			return info, err
		}
		if s.IsWebSocket {
			c.note("a WebSocket has no greeting: permissions, limits and authentication are not told, and writable records are those with an inbound link")
		}
		if s.Tagged && info.Version != "3.0" {
			if err := s.addIdentity(ctx, &info); err != nil {
				return info, err
			}
		}
		records, err = s.listings.count(ctx)
		return info, err
	})
	return info, records, err
}

// greeting returns what the instance said as we connected, with the sorted keys that this connection may write.
func (s *session) greeting(ctx context.Context) (info Info, err error) {
	if s.HelloSkipped != nil {
		return info, s.HelloSkipped
	}
	if json.Unmarshal(s.Hello, &info) != nil {
		return info, wire.Malformed("hello")
	}
	// A WebSocket has no greeting, and that of AimX 1.0 names types, so there the keys come from the list of
	// records. Otherwise the list would mislead: it also marks what only another listener allows.
	if s.IsWebSocket || !s.Tagged && info.mayWrite() {
		list, err := s.listings.records(ctx, s.listings.cacheTTL())
		if err != nil {
			return info, err
		}
		info.WritableRecords = nil
		for _, r := range list.records {
			_, linked := inboundTopic(r)
			if s.IsWebSocket && linked || !s.IsWebSocket && r.Writable {
				info.WritableRecords = append(info.WritableRecords, r.Key)
			}
		}
	}
	info.WritableRecords = append([]string{}, info.WritableRecords...) // never null in JSON
	slices.Sort(info.WritableRecords)
	return info, nil
}

// addIdentity fills in what instance.info tells, if the instance has that method.
func (s *session) addIdentity(ctx context.Context, info *Info) error {
	reply, err := s.Call(ctx, "instance.info", nil)
	if wire.Refused(err) {
		return nil
	}
	identity := gjson.ParseBytes(reply)
	info.Name = cmp.Or(identity.Get("instance.name").Str, info.Name)
	info.UID = identity.Get("instance.uid").String()
	info.CoreVersion = identity.Get("aimdb_version").Str
	if build := identity.Get("build"); build.IsObject() {
		info.Build = json.RawMessage(build.Raw)
	}
	return err
}

// count returns how many records there are, from an answer at hand or else from the smallest listing.
func (l *listings) count(ctx context.Context) (int, error) {
	if index, ok := l.cachedIndex.peek(l.cacheTTL()); ok && index.noKeys == nil {
		return len(index.keys), nil
	}
	keys, err := l.keys(ctx)
	if !fault.Is(err, fault.CodeUnsupported) {
		return len(keys), err
	}
	list, err := l.records(ctx, l.cacheTTL())
	if err != nil {
		return 0, err
	}
	return len(list.keys), nil
}

// Traits are the ways in which one instance behaves unlike another.
type Traits struct {
	// Board is set on a serial line, where the instance may be a microcontroller.
	Board bool
	// Topics is set on a WebSocket, which has only what the application links to it.
	Topics bool
	// PeeksRings is set if [Client.Get] gives a ring's last value, and need not wait for the next.
	PeeksRings bool
	// SplitFeatures is set on aimdb-core 1, whose counters and timings are two features of the build.
	SplitFeatures bool
	// Recorded is set on a recording, which has no next values and takes no writes.
	Recorded bool
}

// BuildWith says how an application gets what it was built without. featuresOfCore1 names the
// features of aimdb-core 1, which later versions merged into one.
func (t Traits) BuildWith(featuresOfCore1 string) string {
	feature := `"observability"`
	if t.SplitFeatures {
		feature = featuresOfCore1
	}
	return "build the application with AimDB's feature " + feature
}

// Traits connects if need be, and asks the instance nothing else.
func (c Client) Traits(ctx context.Context) (Traits, error) {
	if c.standIn != nil {
		return Traits{Board: c.standIn.IsBoard(ctx), PeeksRings: true, Recorded: true}, nil
	}
	return read(ctx, c, func(s *session) (Traits, error) {
		return Traits{Board: s.IsBoard, Topics: s.IsWebSocket, PeeksRings: s.PeeksRings || s.IsWebSocket, SplitFeatures: s.SplitFeatures}, nil
	})
}
