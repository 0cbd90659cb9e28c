// Package vcenter registers a Supervisor Service's version in vCenter, and says how the gates and a kit reach it.
// Nothing here installs or upgrades anything.
package vcenter

import (
	"io"
	"time"
)

// Access says how vCenter is reached. The zero value names none. Its certificate is always verified.
type Access struct {
	// Server is HOST or HOST:PORT. The login and the session's token go to no other host.
	Server string
	// CACertFiles hold CAs that are trusted beside the system's.
	CACertFiles []string
	Username    string
	// Password is called only when vCenter is about to be dialled.
	Password func() (string, error)
	// Supervisor is a name or an ID. It is needed where vCenter has several, or does not let this user list them.
	Supervisor string
	// Library is the name or the ID of the content library that takes node images.
	Library string
	// Timeout is how long a connection may be silent; 30 seconds by default, and five minutes during an import.
	Timeout time.Duration
	// Debug receives a line for each request, with no secrets.
	Debug io.Writer
}
