// Package ops is the catalogue of what aimpipe can do with AimDB: its tools, ops, resources,
// prompts and runbooks. [Open] puts them into a [pipeline.Registry].
package ops

import (
	"embed"
	"io/fs"
	"net"
	"time"

	"aimpipe/aimx"
	"aimpipe/internal/fault"
	"aimpipe/internal/fleet"
	"aimpipe/internal/health/check"
	"aimpipe/ops/internal/audit"
	"aimpipe/ops/internal/designops"
	"aimpipe/ops/internal/healthops"
	"aimpipe/ops/internal/instance"
	"aimpipe/ops/internal/live"
	"aimpipe/ops/internal/timeops"
	"aimpipe/pipeline"
)

//go:embed runbooks
var runbooks embed.FS

// Config holds the settings that the command line has flags for. The zero value reads only, and
// finds no instance by itself.
type Config struct {
	// Connect is the pinned instance, the only one that is sent Token.
	Connect, Token string
	// Demo starts a simulated instance and pins it. With no Workspace it makes a sample design too.
	Demo bool
	// DemoFleet, with Demo, makes that instance one of a simulated Fleet.
	DemoFleet   bool
	Fleet       fleet.File
	AllowWrites bool
	// NoEdits, if set, withholds the ops that change the project's files, and says how to get them.
	NoEdits string
	// Public offers only the ops that list and get, on instances that the caller cannot choose.
	Public bool
	// HideEndpoints keeps every endpoint, and so every local path, out of a public server's answers.
	HideEndpoints bool
	Workspace     string
	DiscoverDirs  []string
	// AllowEndpoints are the patterns of the TCP and serial endpoints that a caller may name.
	AllowEndpoints []string
	// Budget is the default size of an answer in tokens, and Timeout the wait for each reply of an instance.
	Budget     int
	Timeout    time.Duration
	AuditFile  string
	PromptsDir string
	// ExpectFile stands in for the workspace's .aimdb/expect.toml. StateFile keeps what diagnose has
	// seen between runs.
	ExpectFile, StateFile string
	// Recordings is the folder that an instance's past is read from before its persistence.
	Recordings string
	// History is the SQLite file in which the pinned instance stores its history. The past is then read from it.
	History string
	// Timezone is the IANA zone of a step that names none. If it is empty, that is the fleet's, or else the machine's.
	Timezone string
	// UnfilledWorkspace is a host's ${variable} that stood in place of Workspace. Unless the client
	// has roots, an op that would change a file is refused and names it.
	UnfilledWorkspace string
	// Dial, if set, opens every connection to an instance in place of the operating system.
	Dial aimx.Dialer
	// SlowHistory goes on sending queries to an instance after one was slow enough to do harm.
	SlowHistory bool
	// Listen, if set, opens the sockets of the demo in place of net.Listen.
	Listen func(network, address string) (net.Listener, error)

	// simulated are the instances that the demo has started.
	simulated []aimx.Endpoint
}

// Catalog is a registry of AimDB's ops, and the connections that they keep.
type Catalog struct {
	*pipeline.Registry
	instances *instance.Set
	live      *live.Ops
	checker   *check.Checker
	stopDemo  func()
}

// Open checks the settings and registers the ops. It dials nothing. The caller must close the catalogue.
func Open(config Config) (*Catalog, error) {
	c := &Catalog{stopDemo: func() {}}
	if config.Public && (config.Fleet.Instances != nil || config.DemoFleet) {
		return nil, fault.Invalid("a public server has no fleet, since its callers cannot choose an instance").
			WithHint("give --public or --fleet")
	}
	if pinned, _ := aimx.ParseEndpoint(config.Connect); config.Public && (config.Recordings != "" || config.History != "" || pinned.Scheme == aimx.File) {
		return nil, fault.Invalid("a public server serves no recording or history file, which holds the plant's past").
			WithHint("leave out --public, or --recordings, --history and file://")
	}
	var err error
	c.checker, err = openChecker(config)
	if err != nil {
		return nil, err
	}
	if config.Demo {
		c.stopDemo, err = startDemo(&config)
		if err != nil {
			return nil, err
		}
	}
	log := audit.Log(config.AuditFile)
	design := &designops.Ops{Workspace: config.Workspace, Unfilled: config.UnfilledWorkspace, PromptsDir: config.PromptsDir, Audit: log}
	instances, err := fleet.New(fleet.Config{
		Pinned: config.Connect, Token: config.Token, File: config.Fleet, DiscoverDirs: config.DiscoverDirs, Allow: config.AllowEndpoints,
		Timeout: config.Timeout, Dial: config.Dial, SlowHistory: config.SlowHistory, Recordings: config.Recordings, History: config.History,
		Timezone: config.Timezone, Simulated: config.simulated,
		IgnoreEndpoints: config.Public, HideEndpoints: config.Public && config.HideEndpoints,
	})
	if err != nil {
		c.stopDemo()
		return nil, err
	}
	c.instances = &instance.Set{Fleet: instances, Workspace: design.Root}
	design.Instances = c.instances
	options := pipeline.Options{Tools: tools(config), Budget: config.Budget, WriteMargin: config.Timeout}
	if config.Public {
		options.Only, options.OnlyHint = publicOps, publicHint
	} else {
		options.Runbooks, _ = fs.Sub(runbooks, "runbooks") // the name is valid
		options.Workspace, options.RunbookDir = design.Root, ".aimdb/runbooks"
	}
	c.Registry, c.live = pipeline.NewRegistry(options), live.New(c.instances, c.checker, log)
	c.live.Add(c.Registry)
	c.checker.Fleet = instances
	judging := &healthops.Ops{Instances: c.instances, Checker: c.checker}
	judging.Add(c.Registry)
	timeops.Add(c.Registry, c.instances)
	events := &timeops.Events{Instances: c.instances, Checker: c.checker, Audit: log}
	events.Add(c.Registry)
	design.Add(c.Registry)
	if !config.Public {
		c.AddResources(c.live.Resources()...)
		design.AddDocuments(c.Registry)
	}
	return c, nil
}

// Close ends the drains and the connections, releases serial ports, and removes the demo.
func (c *Catalog) Close() {
	c.live.Close()
	c.checker.Store.Close()
	c.instances.Close()
	c.stopDemo()
}

// Fleet returns the instances that the catalogue's ops can reach, for a command that reads them without a step.
func (c *Catalog) Fleet() *fleet.Fleet { return c.instances.Fleet }
