package vcenter

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/vks-airlock/vks-airlock/internal/oci"
	"github.com/vks-airlock/vks-airlock/internal/pemfile"
	"github.com/vks-airlock/vks-airlock/internal/problem"
	"github.com/vks-airlock/vks-airlock/internal/vsphere"
	"github.com/vks-airlock/vks-airlock/report"
)

// step carries out the report.Step of the same index.
type step func(context.Context) error

// plan only reads. A refused run has no plan.
func (r *registration) plan(ctx context.Context) error {
	image := r.pkg.Images[0]
	r.facts = r.session.Survey(ctx, vsphere.Question{Service: r.pkg.RefName, Version: r.pkg.Version, Image: image, Dial: r.Registry.LoginHosts(image)[0], Registries: true})
	r.report.Facts = append(r.report.Facts, r.facts.Summary())
	plan := &report.Plan{Steps: []report.Step{}}
	if !r.facts.LacksRegistry() {
		r.judgeRegistry()
	} else if err := r.planRegistry(plan); err != nil {
		return err
	}
	if registered := r.facts.Registration.Value; registered != nil && registered.State == "" {
		r.planVersion(ctx, plan)
	} else {
		r.judgeVersion()
	}
	if !r.isRefused() {
		r.report.Plan = plan
	}
	return ctx.Err()
}

// judgeRegistry leaves it to preflight to fail on an entry that is there: this command does not edit one.
func (r *registration) judgeRegistry() {
	f := r.facts.JudgeRegistry(time.Now())
	if f.Status == report.Fail && !r.facts.LacksRegistry() {
		f.Status = report.Warn
	}
	r.find(vsphere.CheckRegistry, f)
}

func (r *registration) judgeVersion() {
	r.find(vsphere.CheckService, r.facts.JudgeImage(r.Service.Name, r.pkg.Images))
	for _, f := range r.facts.JudgeState() {
		f.Status = report.Warn
		r.find(vsphere.CheckService, f)
	}
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

func (r *registration) planRegistry(plan *report.Plan) error {
	host, served := r.facts.Question.Host(), r.facts.Served
	var given string
	for _, path := range r.RegistryCAFiles {
		certificates, err := pemfile.ReadCertificates(path)
		if err != nil {
			return err
		}
		given += vsphere.EncodePEM(certificates...)
	}
	refusal := report.Finding{
		Status: report.Fail, Object: host, Evidence: []string{"No CA was given."},
		Message: "The Supervisor does not know the bundle's registry, and it is not added without its CA: vCenter would then skip verification.",
		Remedy:  "Give the CA that issued the registry's certificate, as ca under registry in the site file or with --registry-ca-cert-path.",
	}
	if served.Value == nil {
		refusal.Evidence = []string{"Its certificate could not be read: " + served.Unread}
	}
	if given == "" || served.Value == nil {
		r.find(vsphere.CheckRegistry, refusal)
		return nil
	}
	chain, err := served.Value.Verify(given, host, time.Now())
	if err != nil {
		refusal.Evidence = []string{"The CA that was given does not verify its certificate: " + err.Error()}
		r.find(vsphere.CheckRegistry, refusal)
		return nil //nolint:nilerr // It is a finding.
	}
	entry := vsphere.Registry{Name: strings.Trim(notInName.ReplaceAllString(strings.ToLower(host), "-"), "-"), Host: host, CA: vsphere.EncodePEM(chain...)}
	for slices.ContainsFunc(*r.facts.Registries.Value, func(other vsphere.Registry) bool { return strings.EqualFold(other.Name, entry.Name) }) {
		entry.Name += "-vks"
	}
	supervisor := r.facts.Supervisor.Value
	plan.Steps = append(plan.Steps, report.Step{Action: "create", Object: "Registry/" + host, Description: fmt.Sprintf(
		"Add the registry to the Supervisor %s as %s, with the CA %s. It gets no login, and does not become the default.", supervisor.Name, entry.Name, chain[len(chain)-1].Subject)})
	plan.Notes = append(plan.Notes, "If the project is private, give that entry a login that may only pull, in vCenter under Supervisor > Configure > Container Registries.")
	r.steps = append(r.steps, func(ctx context.Context) error {
		return problem.WithNext(r.session.AddRegistry(ctx, supervisor.ID, entry), "use an account with the privilege Namespaces.Manage, or add the registry in vCenter; then run the same command again")
	})
	return nil
}

func (r *registration) planVersion(ctx context.Context, plan *report.Plan) {
	object := r.facts.Question.Object()
	switch objection, err := r.session.CheckContent(ctx, r.Service.Data); {
	case err != nil:
		r.find(vsphere.CheckService, vsphere.Answer[string]{Unread: err.Error()}.Unanswered(r.facts, object, "whether it takes the YAML"))
	case objection != "":
		r.find(vsphere.CheckService, report.Finding{
			Status: report.Fail, Object: object, Message: "vCenter does not take the YAML.", Evidence: []string{objection},
			Remedy: "Start again from the YAML as the vendor published it, and change nothing but its image.",
		})
	}
	plan.Steps = append(plan.Steps, report.Step{Action: "create", Object: "SupervisorService/" + object, Description: fmt.Sprintf(
		"Register %s as it is (%s), with the image %s. This makes the version available to every Supervisor of %s, and installs nothing.",
		r.Service.Name, oci.Digest(r.Service.Data), strings.Join(r.pkg.Images, ", "), r.VCenter.Server)})
	r.steps = append(r.steps, func(ctx context.Context) error { return r.session.Register(ctx, r.pkg.RefName, r.Service.Data) })
}
