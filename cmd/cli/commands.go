package cli

import (
	"cmp"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"aimpipe/internal/fault"
)

// command is one use of the program. Each has a file of its own.
type command struct {
	name               string // empty for the server
	arguments, summary string
	// flags are those that only some commands take. A flag that no command lists is for all.
	flags []string
	// formats are what --format takes.
	formats []string
	// gcPercent, if set, has a command that stays running collect its garbage early, which saves 1 to 2 MB.
	// The others keep Go's 100, with which a long past is read a fifth faster. The server, which must be quick too, lies between.
	gcPercent int
	run       func(process, *settings) int
	// help, if set, answers --help when there are arguments.
	help func(process, *settings) int
	// refuse, if set, reports wrong settings in the command's own way.
	refuse func(process, *settings, error) int
}

func commands() []command {
	return []command{serveCommand, runCommand, callCommand, checkCommand, tailCommand, recordCommand, monitorCommand, configCommand}
}

func (c command) synopsis() string {
	return strings.Join(strings.Fields("aimpipe "+c.name+" [flags] "+c.arguments), " ")
}

func (c command) title() string {
	if c.name == "" {
		return "serving"
	}
	return "aimpipe " + c.name
}

func (s *settings) chooseCommand() error {
	name := s.flags.Arg(0)
	var names []string
	for _, c := range commands() {
		if c.name == name && (name != "" || s.flags.NArg() == 0) {
			s.command, s.args = c, s.flags.Args()[min(1, s.flags.NArg()):]
			return cmp.Or(s.refuseOthersFlags(), s.readFormat())
		}
		if c.name != "" {
			names = append(names, c.name)
		}
	}
	if s.help || s.version {
		return nil
	}
	return usageError("there is no command %q", name).WithHint("%s", fault.Suggest(name, names, "commands"))
}

// guessCommand finds the command among flags that cannot be read, since it decides the exit code.
func (s *settings) guessCommand(args []string) {
	for _, arg := range append(s.flags.Args(), args...) {
		if i := slices.IndexFunc(commands(), func(c command) bool { return c.name == arg }); i > 0 {
			s.command = commands()[i]
			return
		}
	}
}

func (s *settings) readFormat() error {
	switch {
	case s.json && s.format != "" && s.format != "json":
		return usageError("--json and --format %s contradict each other", s.format).WithHint("give one of them")
	case s.json:
		s.format = "json"
	case s.format != "" && !slices.Contains(s.command.formats, s.format):
		return usageError("--format cannot be %q", s.format).WithHint("%s", fault.SuggestAndList(s.format, s.command.formats, "formats"))
	}
	return nil
}

// refuseOthersFlags keeps a flag such as --dry-run from being taken and not obeyed.
func (s *settings) refuseOthersFlags() (err error) {
	s.flags.Visit(func(flag *pflag.Flag) {
		var takers []string
		for _, c := range commands() {
			if slices.Contains(c.flags, flag.Name) {
				takers = append(takers, c.title())
			}
		}
		if takers != nil && !slices.Contains(s.command.flags, flag.Name) {
			err = cmp.Or(err, error(usageError("--%s is only for %s, not for %s", flag.Name, strings.Join(takers, " and "), s.command.title())))
		}
	})
	return err
}
