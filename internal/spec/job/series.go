package job

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"regexp"
	"slices"
)

// dates are left out of a job's source and query, so that each night's is the same job.
var dates = regexp.MustCompile(`20\d\d[-_/]?(0[1-9]|1[0-2])[-_/]?(0[1-9]|[12]\d|3[01])`)

// Selection is a digest of the options that choose rows from the source, or "" if all are taken. d may be nil.
func (d *Dataset) Selection() string {
	if d == nil || d.Query+d.Table+d.Where+d.Sheet+d.GroupBy == "" && d.Limit == 0 && d.Include == nil && d.Split == 0 {
		return ""
	}
	sum := sha256.Sum256(dates.ReplaceAll(fmt.Appendf(nil, "%q %d %d", append([]string{d.Query, d.Table, d.Where, d.Sheet, d.GroupBy}, d.Include...), d.Limit, d.Split), nil))
	return hex.EncodeToString(sum[:8])
}

// Filter stands for exactly which files of a folder are read, which Selection does not.
func (d *Dataset) Filter() string {
	if d == nil {
		return ""
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %t", d.Where, d.Include, d.TakeHidden))
	return hex.EncodeToString(sum[:8])
}

// Series is the same for the batches of one job over one source, whatever that held at the time.
func (p *Plan) Series() string {
	plan := *p
	plan.AttachmentDigest = ""
	return plan.Fingerprint(dates.ReplaceAllString(p.Source, "") + " " + p.Selection)
}

// Effort keeps the settings that decide how hard a row is tried.
func (s Settings) Effort() []any {
	return []any{s.Retries(), s.Fallback(), s.OutputCap(), s.Turns(), s.ItemBudget}
}

// IsForGood says whether the fault lies in the row and the job, so that another try would only be paid for again.
func (f *Fault) IsForGood() bool {
	return slices.Contains([]string{InvalidJSON, SchemaMismatch, Ungrounded, EmptyReply, Truncated, Refused, ContentFiltered, TooLarge, UnableToFulfill, ItemBudget}, f.Code)
}
