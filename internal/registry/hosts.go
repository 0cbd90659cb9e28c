package registry

import "slices"

// SameHost reports whether two spellings name one registry.
func SameHost(a, b string) bool { return canonicalHost(a) == canonicalHost(b) }

// HasEnvLogin reports whether IMGPKG_REGISTRY_* variables give a login for all of place, which is HOST or HOST/PATH.
func HasEnvLogin(environ []string, place string) bool {
	logins, _ := parseEnvLogins(environ) // New reports the bad ones.
	repo, err := ParseRepository(place + "/repository")
	return err == nil && slices.ContainsFunc(logins, func(login envLogin) bool { return login.covers(repo) })
}
