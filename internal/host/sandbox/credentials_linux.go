package sandbox

import (
	"os/user"
	"path/filepath"
	"regexp"
	"strings"
)

// credentials are the usual credential stores, from the home folder.
var credentials = strings.Fields(`
	.ssh .gnupg .aws .azure .kube .docker .oci .netrc .git-credentials .pgpass .my.cnf .pypirc .vault-token .password-store .pki
	.s3cfg .boto .terraform.d/credentials.tfrc.json .cargo/credentials .cargo/credentials.toml .gem/credentials .Xauthority
	.config/gh .config/glab-cli .config/hub .config/gcloud .config/git/credentials .config/op .config/rclone .config/sops
	.config/containers/auth.json .config/github-copilot .config/google-chrome .config/chromium .config/BraveSoftware .mozilla
	.local/share/keyrings .local/share/kwalletd .local/state/writ .cache/huggingface/token .cache/huggingface/stored_tokens
	.claude/.credentials.json .claude.json .codex/auth.json .gemini/oauth_creds.json .gemini/.env
	.bash_history .zsh_history /etc/shadow /etc/shadow- /etc/gshadow /etc/ssl/private
	/etc/ssh/ssh_host_rsa_key /etc/ssh/ssh_host_ecdsa_key /etc/ssh/ssh_host_ed25519_key`)

// mixedSettings are files that builds need, and that are hidden only if they hold a login.
var (
	mixedSettings = []string{".npmrc", ".yarnrc.yml", ".m2/settings.xml", ".gradle/gradle.properties", ".config/pip/pip.conf"}
	login         = regexp.MustCompile(`(?i)_auth|authtoken|password|://[^/\s]+@`)
)

// credentialStores looks in the account's own home too, which $HOME need not name.
func credentialStores(home, configHome string) (stores []string) {
	homes := []string{home}
	if account, err := user.Current(); err == nil && filepath.IsAbs(account.HomeDir) && resolved(account.HomeDir) != home {
		homes = append(homes, resolved(account.HomeDir))
	}
	for _, home := range homes {
		for _, path := range credentials {
			stores = append(stores, from(home, path))
			if rest, found := strings.CutPrefix(path, ".config/"); found && filepath.IsAbs(configHome) {
				stores = append(stores, from(configHome, rest))
			}
		}
		for _, path := range mixedSettings {
			if text, _ := readSmall(from(home, path)); login.Match(text) {
				stores = append(stores, from(home, path))
			}
		}
	}
	return stores
}
