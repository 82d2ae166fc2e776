package rig

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"sync"
	"time"
)

// Process is a running program that is talked to in lines.
type Process struct {
	command *exec.Cmd
	stdin   io.WriteCloser
	stdout  *bufio.Reader
	stderr  bytes.Buffer
	asking  sync.Mutex
}

// StartProcess starts a program that runs until its input closes.
func StartProcess(program string, args ...string) (*Process, error) {
	p := &Process{command: exec.Command(program, args...)}
	p.command.Stderr = &p.stderr
	stdout, err := p.command.StdoutPipe()
	if err != nil {
		return nil, err
	}
	p.stdout = bufio.NewReader(stdout)
	p.stdin, err = p.command.StdinPipe()
	if err != nil {
		return nil, err
	}
	return p, p.command.Start()
}

// startDaemon starts a program that pays no heed to its input closing. Linux kills it if the test dies.
func startDaemon(command ...string) (*Process, error) {
	return StartProcess("setpriv", append([]string{"--pdeathsig", "KILL"}, command...)...)
}

// ReadLine returns the program's next line. If none comes, it ends the program.
func (p *Process) ReadLine() (string, error) {
	defer time.AfterFunc(hangTimeout, func() { _ = p.command.Process.Kill() }).Stop()
	line, err := p.stdout.ReadString('\n')
	if err != nil {
		p.kill()
		return "", fmt.Errorf("%s printed no line (%s): %s", p.command, p.command.ProcessState, &p.stderr)
	}
	return strings.TrimSpace(line), nil
}

// view asks an application for its view, and passes over any other lines.
func (p *Process) view() (View, error) {
	p.asking.Lock()
	defer p.asking.Unlock()
	var view View
	if _, err := io.WriteString(p.stdin, "\n"); err != nil {
		return view, err
	}
	for {
		line, err := p.ReadLine()
		if err != nil {
			return view, err
		}
		if strings.HasPrefix(line, "{") {
			err = json.Unmarshal([]byte(line), &view)
			return view, err
		}
	}
}

// Close closes the program's input and waits for it to end.
func (p *Process) Close() error {
	p.stdin.Close()
	if err := p.command.Wait(); err != nil {
		return fmt.Errorf("%w\n%s", err, &p.stderr)
	}
	return nil
}

func (p *Process) kill() {
	_ = p.command.Process.Kill()
	_ = p.command.Wait()
}
