package sandbox

import "testing"

func TestFilterEnv(t *testing.T) {
	for variable, kept := range map[string]bool{
		"PATH=/bin": true, "GIT_AUTHOR_EMAIL=a@example.invalid": true, "GOPROXY=https://a.invalid,direct": true, "MY_TOKEN=asked": true,
		"SSH_AUTH_SOCK=/s": false, "WRIT_TOKEN=t": false, "GOOGLE_API_KEY=k": false, "DATABASE_URL=x": false, "NODE_AUTH_TOKEN=t": false,
		"npm_config__auth=t": false, "GOPROXY=direct,https://user:word@a.invalid": false, "CARGO_REGISTRY_TOKEN=t": false,
	} {
		if got := filterEnv([]string{variable}, []string{"MY_*"}); (len(got) == 1) != kept {
			t.Errorf("%s is kept: %t", variable, !kept)
		}
	}
}
