package journal

import (
	"fmt"
	"io/fs"
	"strings"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff"
)

// maxDiffed bounds a file that is shown line by line, and maxDiff the whole text.
const maxDiffed, maxDiff = 1 << 20, 8 << 20

// Diff shows what an action changed, as a unified diff. Changes inside .git are only counted.
func (j *Journal) Diff(handle string) (string, error) {
	release, err := j.holdObjects()
	if err != nil {
		return "", err
	}
	defer release()
	entry, err := j.entry(handle)
	if err != nil {
		return "", err
	}
	var text strings.Builder
	var inGit, unshown int
	for _, c := range entry.Changes {
		switch {
		case c.Foreign:
		case repositoryOf(c.Path) != "":
			inGit++
		case text.Len() > maxDiff:
			unshown++
		default:
			if err := j.diff(&text, c); err != nil {
				return "", fmt.Errorf("read %s: %w", c.Path, err)
			}
		}
	}
	if inGit > 0 {
		fmt.Fprintf(&text, "paths changed in .git: %d\n", inGit)
	}
	if unshown > 0 {
		fmt.Fprintf(&text, "further paths changed: %d\n", unshown)
	}
	return strings.ToValidUTF8(text.String(), "\uFFFD"), nil
}

func (j *Journal) diff(to *strings.Builder, c Change) error {
	if c.Before.exists() && c.After.exists() && c.Before.Mode != c.After.Mode {
		fmt.Fprintf(to, "mode of %s: %v to %v\n", c.Path, c.Before.Mode, c.After.Mode)
	}
	if c.Before.Content == c.After.Content && c.Kind() == "modified" {
		return nil
	}
	labels, texts, lines := [2]string{"/dev/null", "/dev/null"}, [2]string{}, true
	for i, s := range [2]state{c.Before, c.After} {
		if s.exists() {
			labels[i] = c.Path
		}
		if lines = lines && s.Size <= maxDiffed && s.Coverage <= saved; !lines {
			break
		}
		var err error
		if texts[i], err = j.text(s); err != nil {
			return err
		}
		if lines = utf8.ValidString(texts[i]) && !strings.Contains(texts[i], "\x00"); s.Mode&fs.ModeSymlink != 0 {
			texts[i] = "link to " + texts[i] + "\n"
		}
	}
	switch {
	case c.Before.Mode.IsDir() && !c.After.exists() || c.After.Mode.IsDir() && !c.Before.exists():
		fmt.Fprintf(to, "%s folder %s\n", c.Kind(), c.Path)
	case !lines || texts[0] == texts[1]:
		fmt.Fprintf(to, "%s %s (%d to %d bytes)\n", c.Kind(), c.Path, c.Before.Size, c.After.Size)
	default:
		to.WriteString(udiff.Unified(labels[0], labels[1], texts[0], texts[1]))
	}
	return nil
}
