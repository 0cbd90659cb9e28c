package journal

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"
)

// Action is a kind of write.
type Action string

// The actions. Each is also the RBAC verb that it needs.
const (
	Create Action = "create"
	Patch  Action = "patch"
	Delete Action = "delete"
)

// State says how far an entry has got.
type State string

// The states.
const (
	Intended State = "intended" // saved before the write, which may or may not have followed
	Written  State = "written"
	Undone   State = "undone"
)

// Object is the address of an object.
type Object struct {
	// Workload is NAMESPACE/NAME of the workload cluster that holds the object, or empty for the Supervisor.
	Workload   string `json:"workload,omitempty"`
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Resource   string `json:"resource"`
	Namespace  string `json:"namespace,omitempty"`
	Name       string `json:"name"`
}

func (o Object) String() string {
	text := o.Kind + " " + o.Name
	if o.Namespace != "" {
		text = o.Kind + " " + o.Namespace + "/" + o.Name
	}
	if o.Workload != "" {
		text += " in cluster " + o.Workload
	}
	return text
}

// Field is one changed value. An absent Before or After means that the field is not set.
type Field struct {
	// Path holds map keys and, at a list, the name of the item.
	Path   []string        `json:"path"`
	Before json.RawMessage `json:"before,omitempty"`
	After  json.RawMessage `json:"after,omitempty"`
}

// Entry is one write.
type Entry struct {
	Time        time.Time `json:"time"`
	State       State     `json:"state"`
	Task        Task      `json:"task"`
	Description string    `json:"description"`
	Action      Action    `json:"action"`
	Object      Object    `json:"object"`
	UID         string    `json:"uid,omitempty"`
	// WorkloadUID is the UID of the workload cluster's kube-system namespace, which tells it from any other cluster.
	WorkloadUID string  `json:"workloadUID,omitempty"`
	Fields      []Field `json:"fields,omitempty"`
	// Manifest is the object that was created or deleted.
	Manifest json.RawMessage `json:"manifest,omitempty"`
	// Irreversible says why the write cannot be undone. Earlier writes to the object then stay too.
	Irreversible string `json:"irreversible,omitempty"`
	// Cleanup marks a write that only takes back an earlier one, so that there is nothing to undo.
	Cleanup bool `json:"cleanup,omitempty"`
}

func (e Entry) validate() error {
	switch {
	case !slices.Contains([]State{Intended, Written, Undone}, e.State):
		return fmt.Errorf("has the unknown state %q", e.State)
	case !slices.Contains([]Action{Create, Patch, Delete}, e.Action):
		return fmt.Errorf("has the unknown action %q", e.Action)
	case e.Object.APIVersion == "" || e.Object.Resource == "" || e.Object.Name == "":
		return errors.New("names no object")
	case e.Action == Patch && (len(e.Fields) == 0 || slices.ContainsFunc(e.Fields, func(f Field) bool { return len(f.Path) == 0 })):
		return errors.New("names no field")
	case e.Action != Patch && (len(e.Manifest) == 0 || e.Manifest[0] != '{'):
		return errors.New("holds no manifest")
	}
	return nil
}
