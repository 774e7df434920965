// Package setup puts writ in front of the MCP servers in an agent's settings, and takes it out again.
package setup

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"writ/internal/host/secret"
	"writ/internal/setup/document"
)

// Options says what to set up, and with which writ.
type Options struct {
	// Agent is one of Agents, or empty for all.
	Agent  string
	Remove bool
	// Dir is the folder whose project settings count.
	Dir string
	// Writ is the program's absolute path, and Env the variables that it needs to find its home.
	Writ string
	Env  map[string]string

	Home, ConfigFile string
	Key              secret.Key
}

// Outcome is what becomes of a server or a file.
type Outcome int

// The outcomes.
const (
	// Changed is put behind writ, or taken out.
	Changed Outcome = iota
	// Unchanged is already as it should be.
	Unchanged
	// Left is something that writ cannot wrap or restore.
	Left
	// Broken is a file that cannot be read or written.
	Broken
)

// Step is one line of a plan, for a person to read.
type Step struct {
	// Place is a file, with its owner.
	Place string
	// Server is empty if the step is about the whole file.
	Server  string
	Outcome Outcome
	Detail  string
	Notes   []string
}

// Plan is a set of changes that have been worked out, and not yet made.
type Plan struct {
	Steps []Step

	options   Options
	files     []*file
	memory    *memory
	upstreams *upstreams
}

// NewPlan reads the agents' settings. It changes none of them.
func NewPlan(options Options) (*Plan, error) {
	agents, err := chooseAgents(options.Agent)
	if err != nil {
		return nil, err
	}
	p := &Plan{options: options}
	if p.memory, err = openMemory(options.Home, options.Key); err != nil {
		return nil, err
	}
	p.upstreams = openUpstreams(options, p.memory)
	seen := map[string]bool{}
	for _, a := range agents {
		paths := a.files(options.Dir)
		if options.Remove {
			paths = append(paths, p.memory.filesOf(a)...)
		}
		for _, path := range paths {
			f, err := readFile(path)
			if seen[f.path] {
				continue
			}
			seen[f.path] = true
			if err == nil && strings.TrimSpace(f.text) != "" {
				err = p.planFile(a, f)
			}
			if err != nil {
				p.Steps = append(p.Steps, Step{Place: a.title + ": " + f.path, Outcome: Broken, Detail: err.Error()})
			}
		}
	}
	if options.Remove {
		p.memory.forgetRestored()
		p.Steps = append(p.Steps, p.upstreams.dropUnused()...)
	}
	return p, nil
}

func (p *Plan) planFile(a *agent, f *file) error {
	p.files = append(p.files, f)
	if a.format == document.TOML {
		t := &table{agent: a, file: f, path: a.tables[0], text: f.text}
		err := p.planTable(t)
		f.text = t.text
		return err
	}
	spans, err := document.FindJSON(f.text, a.tables)
	if err != nil {
		return err
	}
	var edited strings.Builder
	done := 0
	for _, span := range spans {
		t := &table{agent: a, file: f, text: f.text[span.Start:span.End]}
		if span.Path[0] == "projects" {
			t.project = span.Path[1]
		}
		if err := p.planTable(t); err != nil {
			p.Steps = append(p.Steps, Step{Place: t.place(), Outcome: Broken, Detail: err.Error()})
		}
		edited.WriteString(f.text[done:span.Start] + t.text)
		done = span.End
	}
	f.text = edited.String() + f.text[done:]
	return nil
}

func (p *Plan) planTable(t *table) error {
	root, err := t.agent.format.Decode(t.text)
	if err != nil {
		return err
	}
	servers := document.At(root, t.path...)
	if len(servers) > maxServers {
		return fmt.Errorf("it lists more than %d servers", maxServers)
	}
	plan := p.wrap
	if p.options.Remove {
		plan = p.unwrap
	}
	names := slices.Sorted(maps.Keys(servers))
	for _, name := range names {
		entry, ok := servers[name].(document.Object)
		if !ok {
			continue
		}
		step, err := plan(t, name, entry)
		if err != nil {
			step = Step{Outcome: Left, Detail: err.Error()}
		}
		step.Place, step.Server = t.place(), name
		p.Steps = append(p.Steps, step)
	}
	return nil
}

// Count returns how many steps have an outcome.
func (p *Plan) Count(outcome Outcome) (n int) {
	for _, step := range p.Steps {
		if step.Outcome == outcome {
			n++
		}
	}
	return n
}

// Apply makes the changes. They come in such an order that, if it stops part way, every server still works
// and can still be restored.
func (p *Plan) Apply(ctx context.Context) error {
	return p.upstreams.vault.Exclusively(ctx, ".init", func() error {
		var err error
		for _, f := range slices.Concat(p.files, []*file{p.memory.file, p.upstreams.file}) {
			if f.changed() || f == p.memory.file {
				err = errors.Join(err, f.unmoved())
			}
		}
		writes := []func() error{p.memory.write, func() error { return p.upstreams.storeSecrets(ctx) }, p.upstreams.file.write}
		for _, f := range p.files {
			writes = append(writes, f.write)
		}
		if p.options.Remove {
			slices.Reverse(writes)
		}
		for _, write := range writes {
			if err == nil {
				err = write()
			}
		}
		return err
	})
}
