package journal

import (
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
)

const (
	maxGitIndex = 512 << 20
	separator   = string(filepath.Separator)
)

// gitFolder returns the folder that holds the index of the work tree at dir, if there is such a work tree.
func gitFolder(dir string) string {
	path := filepath.Join(dir, ".git")
	info, err := os.Lstat(path)
	if err != nil {
		return ""
	}
	if info.IsDir() {
		return path
	}
	linked := strings.TrimSpace(strings.TrimPrefix(readSmall(path, 1<<12), "gitdir:"))
	if filepath.IsAbs(linked) {
		return linked
	}
	return filepath.Join(dir, linked)
}

// repositoryOf returns the .git folder that a path is, or is in.
func repositoryOf(path string) string {
	if before, _, found := strings.Cut(path+separator, separator+".git"+separator); found {
		return before + separator + ".git"
	}
	return ""
}

func isGitIndex(path string) bool { return filepath.Base(path) == "index" && repositoryOf(path) != "" }

func isGitObject(path string) bool {
	repository := repositoryOf(path)
	if repository == "" {
		return false
	}
	inside := path[len(repository):]
	ofRef := strings.Contains(inside, separator+"refs"+separator)
	return !ofRef && strings.Contains(inside+separator, separator+"objects"+separator)
}

// eachStaged visits the entries of a git index, without the file times that git caches there. It reads versions
// 2 and 3 with SHA-1 names, and reports whether that was all that the index says.
func eachStaged(index string, visit func(staged, path string)) bool {
	number := func(text string) (n int) {
		for i := range len(text) {
			n = n<<8 | int(text[i])
		}
		return n
	}
	const header, fixed, extendedFlag, lengthMask, checksum = 12, 62, 0x4000, 0xfff, 20
	if len(index) < header || index[:8] != "DIRC\x00\x00\x00\x02" && index[:8] != "DIRC\x00\x00\x00\x03" {
		return false
	}
	rest := index[header:]
	for range number(index[8:header]) {
		if len(rest) < fixed+2 {
			return false
		}
		start, flags := fixed, number(rest[fixed-2:fixed])
		if flags&extendedFlag != 0 {
			start += 2
		}
		length := strings.IndexByte(rest[start:], 0)
		size := (start + length + 8) &^ 7
		if length < 0 || min(length, lengthMask) != flags&lengthMask || size > len(rest) {
			return false
		}
		visit(rest[24:28]+rest[40:start], rest[start:start+length])
		rest = rest[size:]
	}
	// An extension with a capital letter is optional. Any other changes what the entries mean.
	for len(rest) >= 8+checksum && rest[0] >= 'A' && rest[0] <= 'Z' {
		rest = rest[min(8+number(rest[4:8]), len(rest)):]
	}
	return len(rest) == checksum
}

// staged digests what a git index stages, which `git status` leaves as it is when it rewrites the file.
func (j *Journal) staged(s state) digest {
	if s.Size > maxGitIndex {
		return s.Content
	}
	sum := sha256.New()
	index, err := j.text(s)
	if err != nil || !eachStaged(index, func(staged, path string) { _, _ = io.WriteString(sum, staged+path+"\x00") }) {
		return s.Content
	}
	return digest(sum.Sum(nil))
}

// alike reports whether two states of a path differ in nothing of substance.
func (j *Journal) alike(path string, a, b state) bool {
	return a.same(b) || isGitIndex(path) && a.hasContent() && b.hasContent() && j.staged(a) == j.staged(b)
}

// fingerprint digests a repository, but for its objects: all that could come to depend on one of them.
func (j *Journal) fingerprint(s *Snapshot, repository string) digest {
	sum := sha256.New()
	var walk func(path string, n *node)
	walk = func(path string, n *node) {
		if isGitObject(path) {
			return
		}
		if isGitIndex(path) {
			fmt.Fprintf(sum, "%q %x", path, j.staged(n.state))
		} else if n.exists() && !n.Mode.IsDir() {
			fmt.Fprintf(sum, "%q %x", path, n.Content)
		}
		for i := range n.children {
			walk(filepath.Join(path, n.children[i].name), &n.children[i])
		}
	}
	walk(repository, s.at(repository))
	return digest(sum.Sum(nil))
}
