package harbor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/vks-airlock/vks-airlock/harbor/internal/api"
	"github.com/vks-airlock/vks-airlock/internal/bytesize"
	"github.com/vks-airlock/vks-airlock/internal/oci"
	"github.com/vks-airlock/vks-airlock/report"
)

const (
	quotaPage = "Administration > Project Quotas"
	// parallelReads bounds the requests in flight to one Harbor.
	parallelReads = 8
)

func (s *session) quotaSetting() setting {
	return setting{check: checkQuota, name: "the project's storage quota", where: s.page("Summary"), permission: "project:read and quota:read"}
}

func (s *session) checkQuota(ctx context.Context) {
	quota, err := s.api.Quota(ctx, s.project)
	if err != nil {
		if errors.Is(err, api.ErrHidden) {
			err = fmt.Errorf("%w, as it is to everyone where quota_per_project_enable is off", err)
		}
		s.unreadable(s.quotaSetting(), err)
		return
	}
	// Harbor charges a digest once to a project, however many repositories hold it.
	content, leftover := map[string]int64{}, map[string]int64{}
	for _, push := range s.pushes {
		maps.Copy(content, push.Content)
		maps.Copy(leftover, push.Loose)
	}
	maps.DeleteFunc(leftover, func(digest string, _ int64) bool { return content[digest] > 0 })
	free := max(quota.Limit-quota.Used, 0)
	switch {
	case quota.Limit < 0:
		s.pass(checkQuota, "The project has no storage limit.")
	case len(s.pushes) == 0 && free > 0:
		s.pass(checkQuota, "%s of the quota of %s is free. Give --for SOURCE to compare that with a release.", bytesize.Format(free), bytesize.Format(quota.Limit))
	case len(s.pushes) == 0:
		s.overQuota(quota, "The project's storage quota is used up, so Harbor refuses every new layer.", "")
	case quota.Used > quota.Limit && len(content) > 0:
		s.overQuota(quota, "The project is over its storage quota, so Harbor refuses every upload, also of what it holds already.", "")
	default:
		s.compareQuota(ctx, quota, content, leftover)
	}
}

func sum(sizes map[string]int64) (total int64) {
	for _, size := range sizes {
		total += size
	}
	return total
}

func (s *session) compareQuota(ctx context.Context, quota api.Quota, content, leftoverSizes map[string]int64) {
	needed, leftover, free := sum(content), sum(leftoverSizes), max(quota.Limit-quota.Used, 0)
	var uncounted []string
	// Asking every repository for every layer is slow, so it is done only where it can change the verdict.
	if needed > free && needed <= quota.Limit {
		shared, err := s.heldElsewhere(ctx, content, needed-free, free)
		needed -= shared
		if err != nil {
			uncounted = []string{fmt.Sprintf("Layers that the project's other repositories hold would not be charged again, but could not be counted (it needs repository:list): %v", err)}
		}
	}
	if needed <= free && needed+leftover > free {
		charged, _ := s.heldElsewhere(ctx, leftoverSizes, needed+leftover-free, free-needed) // What cannot be counted stays in doubt.
		leftover -= charged
	}
	// What the quota counts already is a part of what is used.
	least, most := needed+max(leftover-quota.Used, 0), needed+leftover
	target := fmt.Sprintf(" to %d bytes (%s) or more", quota.Used+most, bytesize.Format(quota.Used+most))
	switch {
	case most <= free:
		s.pass(checkQuota, "The copy adds at most %s, and %s of the quota of %s is free.", bytesize.Format(most), bytesize.Format(free), bytesize.Format(quota.Limit))
	case least <= free:
		s.add(quotaFinding(report.Unknown, quota, fmt.Sprintf(
			"The repository holds %s of the layers already. If an interrupted copy or another release brought them, the copy fits. "+
				"If they are left from deleted artifacts, Harbor charges them again, and only %s is free.", bytesize.Format(leftover), bytesize.Format(free)), target))
	default:
		s.overQuota(quota, fmt.Sprintf(
			"The copy adds up to %s, but only %s of the project's storage quota is free. Harbor would stop it half-way and keep charging for what had arrived.",
			bytesize.Format(most), bytesize.Format(free)), target, uncounted...)
	}
}

func (s *session) overQuota(quota api.Quota, message, target string, evidence ...string) {
	s.add(quotaFinding(report.Fail, quota, message, target, evidence...))
}

func quotaFinding(status report.Status, quota api.Quota, message, target string, evidence ...string) report.Finding {
	return report.Finding{
		Check: checkQuota, Status: status, Message: message,
		Evidence: append([]string{fmt.Sprintf("%d of %d bytes are used", quota.Used, quota.Limit)}, evidence...),
		Remedy:   fmt.Sprintf("Have an administrator raise the quota%s under %s, or delete artifacts and run garbage collection.", target, quotaPage),
	}
}

// heldElsewhere adds up the content that another repository of the project holds already, largest first.
// It stops once it has found enough, or once more than the free space is known to be new.
func (s *session) heldElsewhere(ctx context.Context, content map[string]int64, enough, free int64) (int64, error) {
	repositories, err := s.api.Repositories(ctx, s.project)
	if err != nil {
		return 0, err
	}
	var held, fresh int64
	for _, digest := range slices.SortedFunc(maps.Keys(content), func(a, b string) int {
		return cmp.Or(cmp.Compare(content[b], content[a]), cmp.Compare(a, b))
	}) {
		// A push's own repository serves its leftover layers too, which proves nothing.
		others := slices.DeleteFunc(slices.Clone(repositories), func(repository string) bool {
			return slices.ContainsFunc(s.pushes, func(p Push) bool { return p.Repository == s.host+"/"+repository && p.Loose[digest] > 0 })
		})
		found, err := s.anyHolds(ctx, others, oci.Descriptor{Digest: digest, Size: content[digest]})
		if err != nil {
			return held, err
		}
		if found {
			held += content[digest]
		} else {
			fresh += content[digest]
		}
		if held >= enough || fresh > free {
			break
		}
	}
	return held, nil
}

func (s *session) anyHolds(ctx context.Context, repositories []string, content oci.Descriptor) (bool, error) {
	var found atomic.Bool
	var group errgroup.Group
	group.SetLimit(parallelReads)
	for _, repository := range repositories {
		group.Go(func() error {
			if found.Load() {
				return nil
			}
			held, err := s.holds(ctx, repository, content)
			if held {
				found.Store(true)
			}
			return err
		})
	}
	if err := group.Wait(); !found.Load() {
		return false, err
	}
	return true, nil
}
