package retry

import (
	"fmt"
	"regexp"
)

const maxPages = 2000

var nextLink = regexp.MustCompile(`<([^>]+)>\s*;[^,]*rel="?next"?`)

// Pages calls read for one page after another, for as long as it returns a Link header that names a next one.
// read is given that address, or "" for the first page.
func Pages(read func(address string) (link string, err error)) error {
	address := ""
	for range maxPages {
		link, err := read(address)
		if err != nil && address != "" {
			// A later page's status says nothing about the list as a whole.
			return fmt.Errorf("reading a further page: %s", err.Error())
		}
		next := nextLink.FindStringSubmatch(link)
		if err != nil || next == nil {
			return err
		}
		address = next[1]
	}
	return fmt.Errorf("the list has more than the limit of %d pages", maxPages)
}
