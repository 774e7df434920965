package sandbox

import (
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
)

// usualEnv are the variables that shells, build tools and agents need, as globs.
var usualEnv = strings.Fields(`
	PATH HOME USER LOGNAME SHELL SHLVL PWD OLDPWD HOSTNAME LANG LANGUAGE LC_* TZ TERM TERM_* TERMINFO* COLORTERM COLUMNS LINES
	NO_COLOR FORCE_COLOR CLICOLOR* LS_COLORS EDITOR VISUAL PAGER LESS MANPATH CI DEBUG PORT SOURCE_DATE_EPOCH
	XDG_CONFIG_* XDG_DATA_* XDG_CACHE_HOME SSL_CERT_* *_CA_BUNDLE GIT_AUTHOR_* GIT_COMMITTER_* GIT_EDITOR GIT_PAGER
	GIT_SSL_CAINFO GIT_CONFIG_GLOBAL GIT_CONFIG_NOSYSTEM GIT_TERMINAL_PROMPT
	CC CXX AR LD *FLAGS CPATH *_INCLUDE_PATH LIBRARY_PATH LD_LIBRARY_PATH PKG_CONFIG_* CMAKE_* NIX_*
	GO111MODULE GOARCH GOOS GOAMD64 GOBIN GOCACHE GODEBUG GOENV GOEXPERIMENT GOINSECURE GOMAXPROCS GOMODCACHE GONO* GOPATH
	GOPRIVATE GOPROXY GOROOT GOSUMDB GOTOOLCHAIN GOWORK CGO_*
	NODE_* NVM_* npm_config_* NPM_CONFIG_* PNPM_* YARN_* COREPACK_* VOLTA_HOME BUN_INSTALL DENO_DIR
	PYTHON* PYTEST_* PYENV_* PIP_* UV_* VIRTUAL_ENV CONDA_* MAMBA_* CARGO_* RUST* JAVA_HOME CLASSPATH GRADLE_* MAVEN_*
	GEM_HOME GEM_PATH RUBY* RBENV_* DOTNET_* ANDROID_HOME ASDF_* MISE_*
	CLAUDECODE AI_AGENT CODEX_THREAD_ID GEMINI_CLI GEMINI_CLI_IN_SHELL`)

var secretName = regexp.MustCompile(`(?i)token|secret|passw|credential|auth($|[^o])|key($|[^s])`)

// filterEnv keeps the variables that are asked for by name, and the usual ones that hold no credential.
func filterEnv(env, asked []string) []string {
	return slices.DeleteFunc(slices.Clone(env), func(variable string) bool {
		name, value, _ := strings.Cut(variable, "=")
		return !matchesAny(asked, name) && (!matchesAny(usualEnv, name) || secretName.MatchString(name) || holdsLogin(value))
	})
}

func holdsLogin(value string) bool {
	return strings.Contains(value, "@") && slices.ContainsFunc(strings.FieldsFunc(value, func(r rune) bool { return strings.ContainsRune(" ,|=", r) }),
		func(word string) bool {
			address, err := url.Parse(word)
			return strings.Contains(word, "://") && (err != nil || address.User != nil)
		})
}

func matchesAny(globs []string, name string) bool {
	return slices.ContainsFunc(globs, func(glob string) bool {
		matched, _ := path.Match(glob, name)
		return matched
	})
}

// lookup returns the last value of a variable.
func lookup(env []string, name string) string {
	for _, variable := range slices.Backward(env) {
		if value, found := strings.CutPrefix(variable, name+"="); found {
			return value
		}
	}
	return ""
}

func envKeys(env []string) []string {
	keys := make([]string, len(env))
	for i, variable := range env {
		keys[i], _, _ = strings.Cut(variable, "=")
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}
