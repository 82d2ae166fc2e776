// Package sim is a simulated AimDB instance that speaks the real AimX wire,
// quirks included, on a unix socket, TCP, WebSocket or a serial line.
//
// It shares only framing with the client, so that each checks the other. One
// test suite runs against both it and the real servers of AimX 1.0 and 3.0.
package sim

import (
	"encoding/json"
	"iter"
	"net"
	"time"
)

// Config describes an instance. The zero value is the demo on AimX 3.0, with no listener.
type Config struct {
	// Endpoint is "unix://PATH", "tcp://HOST:PORT", "ws://HOST:PORT/PATH" or empty. Port 0 picks one.
	Endpoint string
	// Listen opens the listeners. It defaults to net.Listen.
	Listen func(network, address string) (net.Listener, error)
	// Wire is the version of AimX: "1.0", "3.0" (the default) or "4.0". AimX 4.0 follows AimDB's
	// source, since no such server could be run. A later version gets the frames of 4.0.
	Wire string
	// Released picks the form of AimX 4.0 that AimDB's release notes and design show, which reads
	// rings, starts subscriptions and answers queries as 3.0 does. The default is the form of its later source.
	Released bool
	// Name is the instance's name, which only AimX 4.0 tells.
	Name string
	// Records are the instance's records. Nil is Demo(), by default with 30 s of Uptime.
	Records []Record
	// Uptime is how long the instance has already run when it starts, so that it has
	// counters and history at once.
	Uptime time.Duration

	ReadOnly bool
	// AlsoWritable adds keys to the write policy that need not be records.
	AlsoWritable []string
	// Token is demanded by AimX 1.0 and by WebSocket. The other listeners never check it.
	Token string
	// NoCounters is an application built without buffer counters and stage timings.
	NoCounters bool
	// NoPersistence is an application with no storage: Record.Persist is ignored.
	NoPersistence bool
	// MaxConnections is per listener, and defaults to 16. AimX 1.0 does not enforce it.
	MaxConnections int
	// MaxSubscriptions is per connection, and defaults to 100 on AimX 1.0, 32 later and 1024 on WebSocket.
	MaxSubscriptions int

	// Board makes the instance a microcontroller, for ServeSerial.
	Board *Board
	// Archive is what storage holds at the start.
	Archive Archive
}

// Board is a microcontroller at 115200 baud. Its rings have exactly their stated capacity.
type Board struct {
	// Heap is in bytes. A reply that does not fit panics the board, which then stays silent.
	Heap int
	// ReceiveBuffer is how many bytes can arrive while the board sends. More are lost.
	ReceiveBuffer int
}

// Archive is a long history that takes no memory. Each name has the values {"n":1} to {"n":Rows},
// evenly spaced over the Span before the start. A query takes as long over them as SQLite does,
// and nothing is stored meanwhile.
type Archive struct {
	Names []string
	Rows  int
	Span  time.Duration
}

// Buffer is the kind of a record's buffer.
type Buffer string

// The kinds of buffer, by their names on the wire.
const (
	Ring    Buffer = "spmc_ring"
	Latest  Buffer = "single_latest"
	Mailbox Buffer = "mailbox"
)

// Record declares one record. Only Key is required.
type Record struct {
	Key string
	// Type is the Rust type: a struct's path if there are Fields, else as in Field.
	// Empty, the record takes any JSON and changes nothing in it but white space.
	Type   string
	Fields []Field
	// Buffer defaults to Latest. Capacity is for a Ring, and defaults to 16.
	Buffer   Buffer
	Capacity int
	// Slots is how many readers a board's Ring or Latest takes; 0 is any number. One more gets nothing.
	Slots int
	// Raw is a buffer made with buffer_raw, whose kind AimDB cannot tell.
	Raw bool

	Writable bool
	// Hidden turns remote access off: the record is listed but cannot be read.
	Hidden  bool
	Initial json.RawMessage

	Source    *Source
	Transform *Transform
	Taps      []Tap
	// Inbound is the URL of a link that feeds the record, such as "mqtt://plant/temp".
	// A Source then stands for the messages that arrive, and is no stage.
	Inbound string
	// Outbound are the links that publish the record. Each reads as a tap does.
	Outbound []Tap
	// Persist is the name under which values are stored. As in AimDB, storing is one more tap.
	Persist string
	// Past gives what was stored under that name before the instance started, oldest first. May be nil.
	Past iter.Seq2[time.Time, json.RawMessage]
}

// Field is one field of a Rust struct.
type Field struct {
	Name string
	// Type is bool, String, f32, f64, u8 to u64, i8 to i64, Option<T> or Vec<T>.
	// Any other name is a struct of Fields, or with none any JSON.
	Type   string
	Fields []Field
}

// Source produces values at a steady rate, the first at once.
type Source struct {
	Name   string
	Period time.Duration
	// Burst is how many values each period yields; 0 is 1.
	Burst int
	// Value makes value number n, counted from 1. Nil makes {"n":n}.
	Value func(n int, at time.Time) json.RawMessage
	// StopAfter ends the source after that many values; 0 is never.
	StopAfter int
	// Unlisted stands for a task that the application has spawned itself, which AimDB does not know as a source.
	Unlisted bool
	// Since, if set, is when the source began, which may be long before the instance did. It has given
	// a value at each Period from then on, except where Value is nil. Value must depend only on its
	// arguments, because the record's history is not kept: each query works it out anew.
	Since time.Time
	// OnChange, with Since, leaves out each value that equals the one before it.
	OnChange bool
}

// Tap is a consumer inside the application.
type Tap struct {
	Name string
	// Cost is the time that it needs for each value.
	Cost time.Duration
	// StopAfter makes it hang on that value, still holding its reader; 0 is never.
	StopAfter int
	// Poll makes it look for one value at that interval, rather than wait for each.
	Poll time.Duration
	// Late makes it subscribe only at StartLateTaps.
	Late bool
	// URL is where an outbound link publishes, such as "ws://TOPIC".
	URL string

	// effect is what it does with a value.
	effect func(in *Instance, value json.RawMessage)
	gauge  *gaugeSpec
}

// Transform derives a record from another, or as a join from several.
type Transform struct {
	Name   string
	Inputs []string
	// Value maps an input value to an output, or to nil for none. Nil passes values on.
	Value func(input json.RawMessage) json.RawMessage
}

// Stats is what clients hold on an instance, summed over its connections.
type Stats struct {
	Connections, Subscriptions, Cursors int
	PeakConnections, PeakSubscriptions  int
	// Sets counts the record.set calls received, refused ones too.
	Sets int
	// Lists counts the record.list calls received.
	Lists int
}
