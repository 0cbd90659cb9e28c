package rules

import "fmt"

// Retention is a project's retention policy. In a repository that any rule applies to, a run deletes
// every artifact that no rule retains.
type Retention struct {
	Rules []Retain
	// Schedule is a cron expression, or empty if the policy runs only by hand.
	Schedule string
}

// Retain is one retention rule.
type Retain struct {
	Scope
	Template string
	// Amount is a number of artifacts or of days, as the template has it.
	Amount int
}

const (
	always = "always"
	// recentlyPulled retains nothing that was just pushed, since a push is not a pull.
	recentlyPulled = "nDaysSinceLastPull"
)

// limited describes the templates that keep an artifact only for a time.
var limited = map[string]struct {
	wording       string
	counts        bool // artifacts, as opposed to days
	defaultAmount int
}{
	"latestPushedK":      {"the most recently pushed %d artifacts", true, 10},
	"latestPulledN":      {"the most recently pulled %d artifacts", true, 10},
	"latestActiveK":      {"the most recently active %d artifacts", true, 10},
	"lastXDays":          {"the artifacts from the last %d days", false, 10},
	"nDaysSinceLastPush": {"the artifacts pushed within the last %d days", false, 30},
	recentlyPulled:       {"the artifacts pulled within the last %d days", false, 30},
}

// DefaultAmount is what Harbor takes for a rule that gives no number.
func DefaultAmount(template string) int { return limited[template].defaultAmount }

func (r Retain) String() string {
	what := r.Template
	if template, ok := limited[r.Template]; ok {
		what = fmt.Sprintf(template.wording, r.Amount)
	}
	return fmt.Sprintf("%s: retain %s", r.Scope, what)
}

// DependsOnPushTimes reports whether the rule may have stopped keeping an artifact that was pushed earlier.
func (r Retain) DependsOnPushTimes(sharedRepository bool) bool {
	return r.Template == "nDaysSinceLastPush" || r.Template == "lastXDays" || r.Template == "latestPushedK" && sharedRepository
}

// Outlook says how many of a repository's new artifacts retention would delete. The rest are kept for good.
type Outlook struct {
	// Rules are those that apply to the repository.
	Rules []Retain
	// Doomed artifacts go at the next run, at least. Expiring ones go once they are old or outnumbered.
	Doomed, Expiring int
}

// Artifact is a manifest that was just pushed, or was there and has just been pulled.
type Artifact struct {
	Tags   []string
	Pulled bool
}

// Foresee applies the policy to a repository's artifacts.
// Harbor cannot delete an artifact that has an immutable tag.
func (p Retention) Foresee(repository string, artifacts []Artifact, locked Immutability) (Outlook, error) {
	var outlook Outlook
	for _, rule := range p.Rules {
		applies, err := allPick(rule.Repositories, repository)
		if err != nil {
			return Outlook{}, err
		}
		if applies {
			outlook.Rules = append(outlook.Rules, rule)
		}
	}
	if len(outlook.Rules) == 0 {
		return outlook, nil
	}
	picked := make([]int, len(outlook.Rules)) // how many artifacts at risk each rule selects
	atRisk, unpicked := 0, 0
	for _, artifact := range artifacts {
		picking, safe, err := outlook.weigh(repository, artifact, locked)
		if err != nil {
			return Outlook{}, err
		}
		if safe {
			continue
		}
		atRisk++
		if len(picking) == 0 {
			unpicked++
		}
		for _, i := range picking {
			picked[i]++
		}
	}
	// Which artifacts a count keeps depends on the order of pushes and pulls, so take the best case.
	places := 0
	for i, rule := range outlook.Rules {
		if limited[rule.Template].counts || rule.Amount == 0 {
			picked[i] = min(picked[i], rule.Amount)
		}
		places += picked[i]
	}
	outlook.Doomed = max(unpicked, atRisk-places)
	outlook.Expiring = atRisk - outlook.Doomed
	return outlook, nil
}

// weigh returns the rules that keep an artifact for a time, or that something keeps it for good.
func (o Outlook) weigh(repository string, a Artifact, locked Immutability) (picking []int, safe bool, err error) {
	if lock, err := locked.Locking(repository, a.Tags...); lock != nil || err != nil {
		return nil, true, err
	}
	for i, rule := range o.Rules {
		// Harbor drops a rule that has no tag selector.
		picked, err := allPick(rule.Tags, a.Tags...)
		switch _, known := limited[rule.Template]; {
		case err != nil:
			return nil, false, err
		case !picked || len(rule.Tags) == 0 || rule.Template == recentlyPulled && !a.Pulled:
		case rule.Template == always:
			return nil, true, nil
		case !known:
			return nil, false, fmt.Errorf("a retention rule has the template %q, which is not understood", rule.Template)
		default:
			picking = append(picking, i)
		}
	}
	return picking, false, nil
}
