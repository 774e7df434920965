package config

import (
	"embed"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"writ/internal/spelling"
)

// noPreset turns off the preset that a server's command would get.
const noPreset = "none"

//go:embed presets/*.yaml
var presetFiles embed.FS

// preset corrects the annotations of a well-known server.
type preset struct {
	// Programs are the packages, executables and images that the server is started as.
	Programs []string         `yaml:"programs"`
	Tools    map[string]*Tool `yaml:"tools"`
}

var presets = sync.OnceValue(func() map[string]preset {
	all := map[string]preset{}
	files, _ := presetFiles.ReadDir("presets")
	for _, file := range files {
		var p preset
		text, _ := presetFiles.ReadFile("presets/" + file.Name())
		if err := decodeFile(file.Name(), text, &p); err != nil {
			panic(err) // the files are part of the program
		}
		all[strings.TrimSuffix(file.Name(), ".yaml")] = p
	}
	return all
})

func checkPreset(name string) error {
	if _, known := presets()[name]; known || name == noPreset {
		return nil
	}
	return fmt.Errorf("there is no preset %q%s", name, spelling.Hint(name, append(slices.Sorted(maps.Keys(presets())), noPreset)))
}

// Preset returns the name of the server's preset, or "" if it has none.
func (s *Server) Preset() string {
	if s.NamedPreset != "" {
		return s.NamedPreset
	}
	for _, word := range s.Command {
		for name, p := range presets() {
			if slices.ContainsFunc(p.Programs, word.starts) {
				return name
			}
		}
	}
	return ""
}

// starts reports whether a word of a command names a program: bare, at a version, or by its path.
func (t Template) starts(program string) bool {
	word := strings.ReplaceAll(string(t), `\`, "/")
	return strings.Contains(word, program) && (strings.Contains(word, "node_modules/"+program+"/") ||
		afterProgram.ReplaceAllString(word, "$1") == program || afterProgram.ReplaceAllString(path.Base(word), "$1") == program)
}

var afterProgram = regexp.MustCompile(`(.)(?:(?:@|:|==)[^/]*|\.cmd|\.exe)$`)
