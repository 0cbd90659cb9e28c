package main

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"carvel.dev/imgpkg/pkg/imgpkg/lockconfig"

	"github.com/vks-airlock/vks-airlock/catalog"
	"github.com/vks-airlock/vks-airlock/internal/lockfile"
	"github.com/vks-airlock/vks-airlock/internal/problem"
	"github.com/vks-airlock/vks-airlock/internal/registry"
	"github.com/vks-airlock/vks-airlock/internal/safetext"
	"github.com/vks-airlock/vks-airlock/internal/userfile"
	"github.com/vks-airlock/vks-airlock/report"
)

// checkServiceOutput refuses before the copy what would keep the YAML from being written after it.
func (m *mirrorRun) checkServiceOutput(deliveries []*delivery, openErr error) error {
	if m.serviceOutput == "" || openErr != nil {
		return nil //nolint:nilerr // After a failure no YAML is written.
	}
	_, err := m.rewriteService(deliveries)
	return err
}

func (m *mirrorRun) rewriteService(deliveries []*delivery) ([]byte, error) {
	var service *catalog.Service
	images := map[string]string{}
	for _, d := range deliveries {
		switch {
		case d.service == nil:
			continue
		case service != nil && !bytes.Equal(service.Data, d.service.Data):
			return nil, problem.WithNext(problem.Input("--service-output writes one YAML, and the sources hold both %s and %s", service.Name, d.service.Name),
				"mirror them one by one")
		case d.Archive == "" && sameFile(m.serviceOutput, d.service.Name), d.Archive != "" && sameFile(m.serviceOutput, d.Archive):
			return nil, problem.Input("--service-output would replace the source %s: choose another name", m.serviceOutput)
		}
		service = d.service
		images[d.graph().Reference] = m.imageAt(d)
	}
	if service == nil {
		return nil, problem.WithNext(problem.Input("--service-output needs a service YAML, and %s holds none", deliveries[0].name()),
			"export the archive from the YAML: vks-airlock mirror SERVICE.yaml --to-tar FILE")
	}
	for _, named := range service.Bundles {
		if images[named.Image] == "" {
			return nil, problem.WithNext(problem.Input("%s also names %s, which is not among the sources", service.Name, named.Image),
				"mirror the whole directory that was exported from it")
		}
	}
	return service.Rewrite(images)
}

// imageAt returns how the Supervisor names a delivered bundle: by tag, digest or both, as the source did.
func (m *mirrorRun) imageAt(d *delivery) string {
	ref, _ := registry.ParseReference(d.graph().Reference) // It was checked when the source was opened.
	image := d.to.Repository + strings.TrimPrefix(ref.String(), ref.Repository.Name())
	if m.target.flag == toDepot {
		return catalog.DepotReference(strings.TrimPrefix(image, m.target.value+"/"))
	}
	return image
}

// finish writes the files that describe a finished copy, and says what comes next.
func (m *mirrorRun) finish(deliveries []*delivery, r *report.Report) error {
	if m.lockOutput != "" {
		lock, err := lockFor(deliveries[0])
		if err == nil {
			err = userfile.Write(m.lockOutput, lock, 0o644)
		}
		if err != nil {
			return err
		}
	}
	switch {
	case m.target.isFile():
		r.Next = m.afterExport(deliveries)
	case m.serviceOutput != "":
		if slices.ContainsFunc(r.Findings, func(f report.Finding) bool {
			return f.Check == "bundle-complete" && f.Status != report.Pass && f.Status != report.Warn
		}) {
			return problem.WithNext(fmt.Errorf("%s was not written, because the destination does not verify", m.serviceOutput), "mend what bundle-complete found, and run this again")
		}
		rewritten, err := m.rewriteService(deliveries)
		if err == nil {
			err = userfile.Write(m.serviceOutput, rewritten, 0o644)
		}
		if err != nil {
			return err
		}
		r.Next = m.afterServiceOutput(deliveries)
	case m.options.SignaturesOnly || deliveries[0].graph().SignaturesOnly():
		r.Next = []string{"If an upgrade is stuck on the missing signature, have the Supervisor look again: " +
			safetext.Command(append([]string{"vks-airlock", "upgrade", "fix", "pkgi"}, m.registry.carried()...)...)}
	}
	return nil
}

func lockFor(d *delivery) ([]byte, error) {
	g := d.graph()
	if root := g.Root(); root != nil && root.IsBundle {
		return lockfile.ForBundle(d.to.Repository, root.Digest, g.Tag)
	}
	if d.lock != nil {
		return lockfile.ForImages(d.to.Repository, d.lock.Images)
	}
	var images []lockconfig.ImageRef
	for _, root := range g.Roots {
		images = append(images, lockconfig.ImageRef{Image: root.Name()})
	}
	return lockfile.ForImages(d.to.Repository, images)
}

func (m *mirrorRun) afterExport(deliveries []*delivery) []string {
	path, what := m.target.value, m.target.value
	if m.options.PartSize > 0 && m.target.flag == toTar {
		path, what = path+".000", path+".*"
	}
	words := []string{"vks-airlock", "verify", path}
	var pins []string
	for _, d := range deliveries {
		pins = append(pins, d.result.Summary.Fingerprint)
	}
	// A pin would fail the bundles that have no signature.
	if slices.Sort(pins); pins[0] != "" {
		for _, pin := range slices.Compact(pins) {
			words = append(words, "--signer-fingerprint", pin)
		}
	}
	if m.options.Verify.UnsignedWarns {
		words = append(words, "--allow-unsigned")
	}
	if m.options.SignaturesOnly || m.options.Since != nil {
		words = append(words, "--since", "ARCHIVE-OR-REFERENCE")
	}
	return []string{"Carry " + what + " across the gap, and this command by another way: " + safetext.Command(words...)}
}

func (m *mirrorRun) afterServiceOutput(deliveries []*delivery) []string {
	var steps []string
	preflight := []string{"vks-airlock", "upgrade", "preflight", "--service", m.serviceOutput, "--save", "before.json"}
	preflight = append(preflight, m.registry.carried()...)
	if m.target.flag == toDepot {
		preflight = append(preflight, "--registry-map", catalog.DepotHost+"="+m.target.value)
	} else {
		steps = append(steps, "In vCenter, under Supervisor > Configure > Container Registries, add "+m.target.hosts()[0]+" with its CA, and a login if the project is private, unless it is there.")
	}
	service := deliveries[slices.IndexFunc(deliveries, func(d *delivery) bool { return d.service != nil })].service
	if len(service.Packages) == 0 {
		return append(steps, "On the Supervisor: "+safetext.Command("kubectl", "apply", "-f", m.serviceOutput))
	}
	steps = append(steps, "Under Services, add the new version from "+m.serviceOutput+". Registering a version again does not change its image: delete a wrong one first.")
	if service.Packages[0].RefName == catalog.VKSRefName {
		steps = append(steps, "Before you activate it, since VKS cannot be downgraded: "+safetext.Command(preflight...))
	}
	return steps
}
