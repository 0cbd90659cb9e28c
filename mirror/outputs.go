package mirror

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strings"

	"carvel.dev/imgpkg/pkg/imgpkg/lockconfig"

	"github.com/vks-airlock/vks-airlock/catalog"
	"github.com/vks-airlock/vks-airlock/internal/archive"
	"github.com/vks-airlock/vks-airlock/internal/lockfile"
	"github.com/vks-airlock/vks-airlock/internal/problem"
	"github.com/vks-airlock/vks-airlock/internal/registry"
	"github.com/vks-airlock/vks-airlock/internal/userfile"
)

// target checks the destination, and the options that depend on its kind.
func (job Job) target(known *catalog.Catalog) (target, error) {
	to, err := job.To.parse(known)
	switch {
	case err != nil:
		return to, err
	case job.Options.PartSize > 0 && !to.isFile():
		return to, problem.Input("--split needs --to-tar or --to-dir")
	case job.ServiceOutput != "" && to.isFile():
		return to, problem.Input("--service-output needs a registry as the destination: the YAML travels inside the archive")
	case job.LockOutput != "" && to.isFile():
		return to, problem.Input("--lock-output needs a registry as the destination")
	case job.Since != "" && job.Options.SignaturesOnly:
		return to, problem.Input("--since cannot be combined with --signatures-only, which leaves out every layer")
	}
	for _, o := range job.textOutputs() {
		if err := userfile.CheckOutput(o.flag, o.path); err != nil {
			return to, err
		}
	}
	return to, nil
}

// output is a file that the job writes.
type output struct {
	flag, path string
	// what tells it from the job's other outputs, and touches whether writing it can change a file.
	what    string
	touches func(path, file string) bool
}

func (job Job) textOutputs() []output {
	return slices.DeleteFunc([]output{
		{"--service-output", job.ServiceOutput, "the service YAML", userfile.Same}, {"--lock-output", job.LockOutput, "the lock file", userfile.Same},
	}, func(o output) bool { return o.path == "" })
}

// checkOutputs refuses before the copy an output that would destroy an input or another output, or could not be made after it.
func (job Job) checkOutputs(deliveries []*delivery, to target, inputs []string) error {
	// A device such as /dev/null loses nothing.
	outputs := slices.DeleteFunc(job.textOutputs(), func(o output) bool {
		info, err := os.Stat(o.path)
		return err == nil && info.Mode()&os.ModeCharDevice != 0
	})
	for _, d := range deliveries {
		if d.to.archive != "" {
			outputs = append(outputs, output{to.kind, d.to.archive, d.Name(), archive.Touches})
		}
	}
	for i, o := range outputs {
		for _, input := range inputs {
			if o.touches(o.path, input) {
				return problem.Input("%s %s would replace %s, which this command also uses: choose another name", o.flag, o.path, input)
			}
		}
		for _, other := range outputs[:i] {
			if o.touches(o.path, other.path) || strings.EqualFold(o.path, other.path) {
				return problem.Input("%s and %s would both be written to %s: rename one of them", other.what, o.what, o.path)
			}
		}
	}
	// After a failure no YAML is written.
	if job.ServiceOutput == "" || slices.ContainsFunc(deliveries, func(d *delivery) bool { return d.Err != nil }) {
		return nil
	}
	_, err := rewriteService(deliveries, to)
	return err
}

// onlyService returns the YAML of the deliveries that have one.
func onlyService(deliveries []*delivery) (service *catalog.Service, err error) {
	for _, d := range deliveries {
		for _, other := range d.Services {
			if service != nil && !bytes.Equal(service.Data, other.Data) {
				return nil, problem.WithNext(problem.Input("--service-output writes one YAML, and the sources hold both %s and %s", service.Name, other.Name),
					"mirror them one by one")
			}
			service = other
		}
	}
	if service == nil {
		return nil, problem.WithNext(problem.Input("--service-output needs a service YAML, and %s holds none", deliveries[0].Name()),
			"give the vendor's YAML with --service FILE, or export the archive from it: vks-airlock mirror SERVICE.yaml --to-tar FILE")
	}
	return service, nil
}

func rewriteService(deliveries []*delivery, to target) ([]byte, error) {
	service, err := onlyService(deliveries)
	if err != nil {
		return nil, err
	}
	images := map[string]string{}
	for _, d := range deliveries {
		if d.Service() != nil {
			images[d.Graph().Reference] = d.image(to)
		}
	}
	for _, named := range service.Bundles {
		if images[named.Image] == "" {
			return nil, problem.WithNext(problem.Input("%s also names %s, which is not among the sources", service.Name, named.Image),
				"mirror the whole directory that was exported from it")
		}
	}
	return service.Rewrite(images)
}

// image returns how the Supervisor names a delivered bundle: by tag, digest or both, as the source did.
func (d *delivery) image(to target) string {
	ref, _ := registry.ParseReference(d.Graph().Reference) // It was checked when the source was opened.
	ref.Repository = d.to.repository
	if to.kind == toDepot {
		return catalog.DepotReference(strings.TrimPrefix(ref.String(), ref.Repository.RegistryStr()+"/"))
	}
	return ref.String()
}

// writeOutputs writes the files that describe a finished copy.
func (job Job) writeOutputs(deliveries []*delivery, to target) error {
	if job.LockOutput != "" {
		lock, err := deliveries[0].lockFile()
		if err == nil {
			err = userfile.Write(job.LockOutput, lock, 0o644)
		}
		if err != nil {
			return err
		}
	}
	if job.ServiceOutput == "" {
		return nil
	}
	if slices.ContainsFunc(deliveries, (*delivery).isIncomplete) {
		return problem.WithNext(fmt.Errorf("%s was not written, because the destination does not verify", job.ServiceOutput), "mend what bundle-complete found, and run this again")
	}
	rewritten, err := rewriteService(deliveries, to)
	if err != nil {
		return err
	}
	return userfile.Write(job.ServiceOutput, rewritten, 0o644)
}

func (d *delivery) lockFile() ([]byte, error) {
	g, repository := d.Graph(), d.to.repository.Name()
	if root := g.Root(); root != nil && root.IsBundle {
		return lockfile.ForBundle(repository, root.Digest, g.Tag)
	}
	if d.Lock != nil {
		return lockfile.ForImages(repository, d.Lock.Images)
	}
	var images []lockconfig.ImageRef
	for _, root := range g.Roots {
		images = append(images, lockconfig.ImageRef{Image: root.Name()})
	}
	return lockfile.ForImages(repository, images)
}
