package shell

import (
	"slices"
	"strings"
)

// wrapper is a program that runs the command that follows its own arguments.
type wrapper struct {
	// valued and plain are its flags that take a value, and those that do not. Any other makes the line opaque.
	valued, plain string
	// operands is how many arguments come between the flags and the command.
	operands int
	// shown says that it does more than run the command, so that rules see it too.
	shown bool
}

var wrappers = map[string]wrapper{
	"env":        {valued: "-u --unset -C --chdir -S --split-string", plain: "- -i --ignore-environment -v"},
	"command":    {plain: "-p -v -V"},
	"builtin":    {},
	"exec":       {valued: "-a", plain: "-c -l"},
	"nohup":      {},
	"busybox":    {},
	"setsid":     {plain: "-f --fork -w --wait -c --ctty"},
	"nice":       {valued: "-n --adjustment"},
	"ionice":     {valued: "-c --class -n --classdata", plain: "-t"},
	"stdbuf":     {valued: "-i -o -e --input --output --error"},
	"time":       {valued: "-f --format", plain: "-p -v -l --verbose"},
	"timeout":    {valued: "-k --kill-after -s --signal", plain: "--foreground --preserve-status -v --verbose", operands: 1},
	"taskset":    {plain: "-c --cpu-list -a", operands: 1},
	"caffeinate": {valued: "-t -w", plain: "-d -i -m -s -u"},
	"flock":      {valued: "-w --timeout -E", plain: "-s -x -n -o --shared --exclusive --nonblock", operands: 1, shown: true},
	"chroot":     {valued: "--userspec --groups", operands: 1, shown: true},
	"sudo":       {valued: "-u --user -g --group -p -D --chdir", plain: "-E -H -n -S -k -b", shown: true},
	"doas":       {valued: "-u", plain: "-n", shown: true},
	"strace":     {valued: "-e -o -s", plain: "-f -c -t -y -q", shown: true},
	"watch":      {valued: "-n --interval", plain: "-d -t -e -g -c", shown: true},
	"xargs":      {valued: "-I -n -P -L -d -s -a -E --max-args --max-procs --delimiter", plain: "-0 -r -t -x --null --no-run-if-empty", shown: true},
}

var shells = []string{"sh", "bash", "dash", "zsh", "ksh", "mksh", "ash"}

// unreadable are the programs that run commands which cannot be read here.
var unreadable = []string{"source", ".", "alias", "hash", "enable", "su", "fish", "csh", "tcsh", "pwsh", "powershell", "cmd", "parallel", "script"}

// lookThrough reads what a program would run, and reports whether that is all that it does.
func (r *reader) lookThrough(name string, args []word, in *redirections) bool {
	switch w, wraps := wrappers[name]; {
	case wraps:
		return r.unwrap(name, w, args, in)
	case slices.Contains(shells, name):
		return r.shell(args, in)
	case slices.Contains(unreadable, name):
		r.Opaque = true
	case name == "eval":
		r.script(joined(args))
		return true
	case name == "trap":
		if len(args) > 0 && args[0].text == "--" {
			args = args[1:]
		}
		if len(args) > 1 && args[0].text != "-" {
			r.script(args[0])
		}
	case name == "read" || name == "printf" || name == "export":
		r.Opaque = r.Opaque || slices.ContainsFunc(args, func(arg word) bool { return steering.MatchString(strings.Split(arg.text, "=")[0]) })
	case name == "find":
		r.find(args)
	}
	return false
}

func joined(words []word) word {
	return word{strings.Join(texts(words), " "), slices.ContainsFunc(words, func(w word) bool { return w.unknown })}
}

// flag splits one flag off the arguments. It takes the forms -x, -x V, -xV, --long V and --long=V.
func flag(args []word, valued string) (name string, value word, rest []word) {
	name, rest = args[0].text, args[1:]
	takesValue := func(name string) bool { return slices.Contains(strings.Fields(valued), name) }
	switch long, text, assigns := strings.Cut(name, "="); {
	case assigns && strings.HasPrefix(name, "--"):
		return long, word{text, args[0].unknown}, rest
	case takesValue(name) && len(rest) > 0:
		return name, rest[0], rest[1:]
	case len(name) > 2 && takesValue(name[:2]):
		return name[:2], word{name[2:], args[0].unknown}, rest
	}
	return name, word{}, rest
}

func (r *reader) unwrap(name string, w wrapper, args []word, in *redirections) bool {
	for len(args) > 0 && strings.HasPrefix(args[0].text, "-") {
		option, value, rest := flag(args, w.valued)
		if args = rest; option == "--" {
			break
		}
		switch {
		case name == "command" && (option == "-v" || option == "-V"):
			return false
		case name == "env" && (option == "-S" || option == "--split-string"):
			r.Opaque = true // env splits by rules of its own
			r.script(joined(append([]word{{text: name}, value}, args...)))
			return false
		case option == "--chdir" || name == "env" && option == "-C" || name == "sudo" && option == "-D":
			r.enter([]word{value})
		case !slices.Contains(strings.Fields(w.valued+" "+w.plain), option):
			r.Opaque, w.shown = true, true
		}
	}
	args = args[min(w.operands, len(args)):]
	for (name == "env" || name == "sudo") && len(args) > 0 && strings.Contains(args[0].text, "=") {
		variable, _, _ := strings.Cut(args[0].text, "=")
		r.Opaque, args = r.Opaque || steering.MatchString(variable), args[1:]
	}
	switch {
	case name == "watch":
		r.script(joined(args))
	case name == "flock" && len(args) > 1 && args[0].text == "-c":
		r.script(args[1])
	default:
		r.Opaque = r.Opaque || name == "xargs" // its input adds arguments
		r.run(args, in)
	}
	return len(args) > 0 && !w.shown
}

func (r *reader) shell(args []word, in *redirections) bool {
	var inline, fromInput bool
	for len(args) > 0 && len(args[0].text) > 0 && strings.ContainsRune("-+", rune(args[0].text[0])) {
		option := args[0].text
		if args = args[1:]; option == "--" || option == "-" {
			break
		}
		values := strings.Count(option, "o") + strings.Count(option, "O")
		if strings.HasPrefix(option, "--") {
			if values = 0; option == "--rcfile" || option == "--init-file" {
				r.Opaque, values = true, 1
			}
		} else {
			inline, fromInput = inline || strings.Contains(option, "c"), fromInput || strings.Contains(option, "s")
		}
		args = args[min(values, len(args)):]
	}
	switch {
	case inline && len(args) > 0:
		r.script(args[0])
	case (fromInput || len(args) == 0) && in != nil && in.input != nil:
		r.script(*in.input)
	default: // a script in a file, or from a pipe
		r.Opaque = true
		return false
	}
	return true
}

func (r *reader) find(args []word) {
	for i := 0; i < len(args); i++ {
		if !slices.Contains([]string{"-exec", "-execdir", "-ok", "-okdir"}, args[i].text) {
			continue
		}
		start := i + 1
		for i < len(args) && args[i].text != ";" && (args[i].text != "+" || args[i-1].text != "{}") {
			i++
		}
		command := slices.Clone(args[start:i])
		for k := range command {
			command[k].unknown = command[k].unknown || strings.Contains(command[k].text, "{}")
		}
		r.run(command, nil)
	}
}

// globalFlags has, for programs with subcommands, the flags that take a value and may come before the subcommand.
var globalFlags = map[string]string{
	"git":     "-C -c --git-dir --work-tree --namespace --config-env --attr-source",
	"gh":      "-R --repo",
	"docker":  "-H --host -c --context --config -l --log-level --tlscacert --tlscert --tlskey",
	"kubectl": "-n --namespace --context --cluster --kubeconfig -s --server --user --token --as -v",
	"npm":     "-C --prefix -w --workspace --registry --userconfig --loglevel --cache",
	"pnpm":    "-C --dir -F --filter --registry",
	"yarn":    "--cwd --registry",
	"cargo":   "-C -Z --config --color",
	"go":      "-C",
}

// harmlessSettings start the git settings that cannot name a program or an alias.
var harmlessSettings = []string{"user.", "color.", "advice.", "init.defaultbranch=", "commit.gpgsign=", "core.quotepath="}

func (r *reader) subcommandFirst(name string, args []word) []word {
	valued, has := globalFlags[name]
	rest := args
	for has && len(rest) > 0 && strings.HasPrefix(rest[0].text, "-") {
		var option string
		var value word
		option, value, rest = flag(rest, valued)
		harmless := slices.ContainsFunc(harmlessSettings, func(start string) bool { return strings.HasPrefix(strings.ToLower(value.text), start) })
		switch {
		case option == "-C":
			r.enter([]word{value})
		case name == "git" && (option == "-c" && !harmless || option == "--config-env" || option == "--exec-path"):
			r.Opaque = true
		}
	}
	return slices.Concat(rest, args[:len(args)-len(rest)])
}
