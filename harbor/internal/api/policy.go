package api

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"

	"github.com/goharbor/go-client/pkg/sdk/v2.0/client/immutable"
	"github.com/goharbor/go-client/pkg/sdk/v2.0/client/retention"
	"github.com/goharbor/go-client/pkg/sdk/v2.0/models"

	"github.com/vks-airlock/vks-airlock/harbor/internal/rules"
)

// Immutability returns the project's immutable-tag rules that are in force.
func (c *Client) Immutability(ctx context.Context, name string) (rules.Immutability, error) {
	found, err := allPages(func(page, size *int64) ([]*models.ImmutableRule, string, error) {
		answer, err := immutable.New(c.runtime, nil, nil).ListImmuRules(ctx,
			&immutable.ListImmuRulesParams{ProjectNameOrID: name, XIsResourceName: new(true), Page: page, PageSize: size})
		if err != nil {
			return nil, "", err
		}
		return answer.Payload, answer.Link, nil
	})
	var active rules.Immutability
	for _, rule := range found {
		// Harbor reads only the first selector of each kind, and ignores a rule that lacks one.
		repositories, tags := rule.ScopeSelectors["repository"], rule.TagSelectors
		if rule.Disabled || len(repositories) == 0 || len(tags) == 0 || tags[0] == nil {
			continue
		}
		active = append(active, rules.Scope{
			Repositories: []rules.Selector{selector(models.RetentionSelector(repositories[0]))},
			Tags:         []rules.Selector{selector(models.RetentionSelector(*tags[0]))},
		})
	}
	return active, err
}

// Retention returns the retention policy with the rules that are in force.
func (c *Client) Retention(ctx context.Context, id string) (rules.Retention, error) {
	number, err := strconv.ParseInt(id, 10, 64)
	if err != nil {
		return rules.Retention{}, fmt.Errorf("the project's retention_id %q is not a number", id)
	}
	answer, err := retention.New(c.runtime, nil, nil).GetRetention(ctx, &retention.GetRetentionParams{ID: number})
	if err != nil {
		return rules.Retention{}, plain(err)
	}
	found := answer.Payload
	if len(found.Rules) > 0 && found.Algorithm != "or" {
		return rules.Retention{}, fmt.Errorf("the retention policy joins its rules with %q, which is not understood", found.Algorithm)
	}
	var policy rules.Retention
	if found.Trigger != nil {
		settings, _ := found.Trigger.Settings.(map[string]any)
		policy.Schedule, _ = settings["cron"].(string)
	}
	for _, rule := range found.Rules {
		if rule != nil && !rule.Disabled {
			policy.Rules = append(policy.Rules, retentionRule(rule))
		}
	}
	return policy, nil
}

func retentionRule(found *models.RetentionRule) rules.Retain {
	rule := rules.Retain{Template: found.Template, Amount: rules.DefaultAmount(found.Template)}
	if number, ok := found.Params[found.Template].(json.Number); ok {
		if amount, err := number.Float64(); err == nil && amount >= 0 {
			rule.Amount = int(amount)
		}
	}
	for _, s := range found.ScopeSelectors["repository"] {
		rule.Repositories = append(rule.Repositories, selector(s))
	}
	for _, s := range found.TagSelectors {
		if s != nil {
			rule.Tags = append(rule.Tags, selector(*s))
		}
	}
	return rule
}

func selector(s models.RetentionSelector) rules.Selector {
	return rules.Selector{Kind: s.Kind, Decoration: s.Decoration, Pattern: s.Pattern}
}
