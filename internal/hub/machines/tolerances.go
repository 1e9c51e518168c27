package machines

import (
	"cmp"
	"context"
	"fmt"
	"maps"

	"github.com/tellwatt/tellwatt/internal/domain"
	"github.com/tellwatt/tellwatt/internal/hub/auth"
	"github.com/tellwatt/tellwatt/internal/store"
	"github.com/tellwatt/tellwatt/recording"
)

// GroupTolerances returns the tolerances of a group's printers that have none of their own.
func (s *Service) GroupTolerances(group string) recording.Tolerances {
	if byGroup := s.groupTolerances.Load(); byGroup != nil {
		return (*byGroup)[group]
	}
	return recording.Tolerances{}
}

// ResolveTolerances returns the tolerances for a machine's next run.
func (s *Service) ResolveTolerances(row store.Machine) recording.Tolerances {
	if row.Kind != recording.Printer {
		return recording.Tolerances{}
	}
	return cmp.Or(row.Tolerances, s.GroupTolerances(row.Group))
}

// SetGroupTolerances replaces a group's tolerances. The zero value removes them.
func (s *Service) SetGroupTolerances(ctx context.Context, group string, tolerances recording.Tolerances) error {
	if group == "" || len(group) > domain.MaxNameBytes {
		return domain.Invalid("a group's name has 1 to %d bytes", domain.MaxNameBytes)
	}
	if err := tolerances.Validate(); err != nil {
		return domain.Invalid("%w", err)
	}
	s.editMu.Lock()
	defer s.editMu.Unlock()
	byGroup, err := s.Store.GroupTolerances()
	if err != nil {
		return err
	}
	byGroup[group] = tolerances
	maps.DeleteFunc(byGroup, func(_ string, t recording.Tolerances) bool { return t == recording.Tolerances{} })
	err = auth.UpdateWithAudit(ctx, s.Store, "set tolerances", "", fmt.Sprintf("group %s: %v", group, tolerances), func(tx store.Tx) error {
		return tx.PutGroupTolerances(byGroup)
	})
	if err == nil {
		s.groupTolerances.Store(&byGroup)
		s.propagateChange(ctx)
	}
	return err
}
