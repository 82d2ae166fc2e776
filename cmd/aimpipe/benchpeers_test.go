//go:build aimdb

package main

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"aimpipe/aimx/aimxtest"
)

// lines is the least client that a line protocol needs, so that what is timed is the server.
type lines struct {
	b   *testing.B
	in  io.Writer
	out *bufio.Reader
	pid int
}

// exchange sends the requests in one write and reads that many replies. The last must hold proof.
func (l lines) exchange(requests []byte, replies int, proof string) {
	// The server stops reading while its own write is blocked.
	if send := func() { _, _ = l.in.Write(requests) }; replies > 100 {
		go send()
	} else {
		send()
	}
	var reply []byte
	var err error
	for replies > 0 && err == nil {
		// aimdb-mcp sends a notification ahead of its first reply.
		if reply, err = l.out.ReadSlice('\n'); !bytes.HasPrefix(reply, []byte(`{"jsonrpc":"2.0","method"`)) {
			replies--
		}
	}
	if err != nil || !bytes.Contains(reply, []byte(proof)) {
		l.b.Fatalf("the reply lacks %s (%v): %.600s", proof, err, reply)
	}
}

func newLines(b *testing.B, in io.Writer, out io.Reader) lines {
	return lines{b: b, in: in, out: bufio.NewReaderSize(out, 256<<10)}
}

// spawn starts an MCP server and returns once it has answered initialize.
func spawn(b *testing.B, program string, args ...string) (server lines, stop func()) {
	c := exec.Command(program, args...)
	in, _ := c.StdinPipe() // these fail only after Start
	out, _ := c.StdoutPipe()
	if err := c.Start(); err != nil {
		b.Fatal(err)
	}
	server = newLines(b, in, out)
	server.pid = c.Process.Pid
	server.exchange([]byte(`{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},`+
		`"clientInfo":{"name":"bench","version":"1"}}}`+"\n"), 1, "serverInfo")
	return server, func() {
		in.Close()
		_ = c.Wait()
	}
}

func toolCall(name, arguments string) []byte {
	return []byte(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"` + name + `","arguments":` + arguments + "}}\n")
}

// contenders all talk to one real AimDB.
type contenders struct {
	aimpipe, socket lines
	reference       *lines // aimdb-mcp, if AIMDB_MCP gives its path
}

func startAimDB(b *testing.B, extra int) (socket string) {
	server := aimxtest.Peer{Name: "real", Wire: "3.0", Transport: "unix", Real: true}.Start(b, aimxtest.Options{Extra: extra})
	return strings.TrimPrefix(server.Endpoint, "unix://")
}

func connectAll(b *testing.B, socket string) (c contenders) {
	var stop func()
	c.aimpipe, stop = spawn(b, binary(b), "--connect", socket, "--discover-dir", b.TempDir())
	b.Cleanup(stop)
	if path := os.Getenv("AIMDB_MCP"); path != "" {
		reference, stop := spawn(b, path, "--connect", socket)
		b.Cleanup(stop)
		c.reference = &reference
	}
	conn, err := net.Dial("unix", socket)
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { conn.Close() })
	c.socket = newLines(b, conn, conn)
	return c
}

// race runs the entrants in turns, so that all meet the same load. It reports each one's median,
// and the ratio of aimpipe's to every other. untimed runs after each turn.
func race(b *testing.B, entrants map[string]func(), untimed ...func()) {
	times := map[string][]time.Duration{}
	for _, run := range entrants {
		run() // connects
	}
	for b.Loop() {
		for name, run := range entrants {
			start := time.Now()
			run()
			times[name] = append(times[name], time.Since(start))
			for _, tidy := range untimed {
				tidy()
			}
		}
	}
	median := func(name string) float64 {
		slices.Sort(times[name])
		return times[name][len(times[name])/2].Seconds() * 1000
	}
	b.ReportMetric(0, "ns/op")
	for name := range entrants {
		if b.ReportMetric(median(name), name+"-ms"); name != "aimpipe" {
			b.ReportMetric(median("aimpipe")/median(name), "x-"+name)
		}
	}
}

func residentMB(b *testing.B, pid int) float64 {
	out, err := exec.Command("ps", "-o", "rss=", "-p", fmt.Sprint(pid)).Output()
	var kibibytes float64
	if _, scanErr := fmt.Sscan(string(out), &kibibytes); err != nil || scanErr != nil {
		b.Fatalf("ps gives %q (%v)", out, err)
	}
	return kibibytes * 1024 / 1e6
}

// slowLink forwards a socket and holds back each reply for a round trip's time.
func slowLink(b *testing.B, socket string, roundTrip time.Duration) string {
	path := aimxtest.Dir(b) + "/slow.sock"
	listener, err := net.Listen("unix", path)
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { listener.Close() })
	type delayed struct {
		due  time.Time
		data []byte
	}
	forward := func(near, far net.Conn) {
		queue := make(chan delayed, 4096)
		go func() {
			_, _ = io.Copy(far, near)
			far.Close()
		}()
		go func() {
			defer close(queue)
			for buffer := make([]byte, 64<<10); ; {
				n, err := far.Read(buffer)
				if err != nil {
					return
				}
				queue <- delayed{time.Now().Add(roundTrip), bytes.Clone(buffer[:n])}
			}
		}()
		for reply := range queue {
			time.Sleep(time.Until(reply.due))
			_, _ = near.Write(reply.data)
		}
		near.Close()
	}
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			if far, err := net.Dial("unix", socket); err == nil {
				go forward(near, far)
			}
		}
	}()
	return path
}
