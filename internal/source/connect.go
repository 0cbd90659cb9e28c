package source

import (
	"slices"
	"strings"

	"github.com/vks-airlock/vks-airlock/bundle"
	"github.com/vks-airlock/vks-airlock/internal/problem"
	"github.com/vks-airlock/vks-airlock/internal/registry"
)

// Hosts returns the registries that the user named, leaving out nil items.
func Hosts(items ...*Item) []string {
	var hosts []string
	for _, it := range items {
		if it == nil {
			continue
		}
		for _, reference := range append([]string{it.Reference}, it.Images...) {
			if ref, err := registry.ParseReference(reference); err == nil {
				hosts = append(hosts, ref.Repository.RegistryStr())
			}
		}
	}
	return hosts
}

// Connect returns a client. Unless access says whom its login is for, it is for the first of candidates
// that is not empty, which must then be one host.
func Connect(access bundle.Access, candidates ...[]string) (*bundle.Client, error) {
	isGuess := len(access.LoginHosts) == 0
	for _, hosts := range candidates {
		if len(access.LoginHosts) == 0 {
			access.LoginHosts = slices.Compact(slices.Sorted(slices.Values(hosts)))
		}
	}
	switch {
	case len(access.LoginHosts) == 0:
	case access.Username != "" && access.Password == "":
		return nil, problem.Input("the user name has no password: pass --registry-password-stdin, or set IMGPKG_PASSWORD")
	case access.Username == "" && access.Password != "":
		return nil, problem.Input("the password has no user name: pass --registry-username, or set IMGPKG_USERNAME")
	case access.Password+access.Token != "" && isGuess && len(access.LoginHosts) > 1:
		return nil, problem.WithNext(problem.Input("one login was given, but it could be meant for any of %s", strings.Join(access.LoginHosts, ", ")),
			"give each its own with IMGPKG_REGISTRY_HOSTNAME_0, IMGPKG_REGISTRY_USERNAME_0 and IMGPKG_REGISTRY_PASSWORD_0, then _1")
	}
	return bundle.NewClient(access)
}
