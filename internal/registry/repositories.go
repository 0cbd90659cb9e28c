package registry

import (
	"context"
	"encoding/json"
	"fmt"
)

// Repositories lists the paths of all that a registry holds, with the login that place has. place is HOST or HOST/PATH.
func (c *Client) Repositories(ctx context.Context, place string) ([]string, error) {
	anyRepository, err := ParseRepository(place + "/repository")
	if err != nil {
		return nil, err
	}
	r := c.Pull(anyRepository)
	r.session = c.session(anyRepository, "registry:catalog:*")
	var paths []string
	err = r.pages(ctx, "/v2/_catalog", func(page []byte) error {
		var list struct{ Repositories json.RawMessage }
		var more []string
		if json.Unmarshal(page, &list) != nil || json.Unmarshal(list.Repositories, &more) != nil {
			return fmt.Errorf("the list of repositories of %s cannot be understood", anyRepository.RegistryStr())
		}
		paths = append(paths, more...)
		return nil
	})
	return paths, err
}
