package harbor

import (
	"context"
	"errors"

	"github.com/vks-airlock/vks-airlock/bundle"
	"github.com/vks-airlock/vks-airlock/harbor/internal/api"
	"github.com/vks-airlock/vks-airlock/internal/oci"
	"github.com/vks-airlock/vks-airlock/internal/registry"
)

var errTokenOnly = errors.New("the only credential is a registry token")

func dialAnonymously(ctx context.Context, client *bundle.Client, host string) (*api.Client, registry.Greeting, error) {
	wire := (*registry.Client)(client)
	greeting, err := wire.Greet(ctx, host)
	if err != nil {
		return nil, greeting, err
	}
	return api.New(greeting.Origin(), wire.API(host)), greeting, nil
}

// login returns the credentials that a copy to the repository would use.
func (s *session) login(ctx context.Context) (api.Login, error) {
	repository, err := registry.ParseRepository(s.host + "/" + s.repository)
	if err != nil {
		return api.Login{}, err
	}
	auth, err := (*registry.Client)(s.client).Credentials(ctx, repository)
	if err == nil && auth.RegistryToken+auth.IdentityToken != "" && auth.Password == "" {
		err = errTokenOnly
	}
	return api.Login{Username: auth.Username, Password: auth.Password}, err
}

// holds reports whether the repository, given as PROJECT/PATH, has a blob or a manifest.
func (s *session) holds(ctx context.Context, repository string, content oci.Descriptor) (bool, error) {
	parsed, err := registry.ParseRepository(s.host + "/" + repository)
	if err != nil {
		return false, err
	}
	reader := (*registry.Client)(s.client).Pull(parsed)
	err = reader.ProbeBlob(ctx, content)
	if registry.IsAbsent(err) && content.Size <= oci.MaxManifest {
		_, err = reader.Manifest(ctx, content.Digest)
	}
	switch {
	case err == nil || registry.IsWithheld(err):
		return true, nil
	case registry.IsAbsent(err):
		return false, nil
	}
	return false, err
}
