package expect

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/BurntSushi/toml"

	"aimpipe/internal/fault"
)

// The margins of a draft.
const (
	// steadyValues, with no gap over a third of the run, make a record steady.
	steadyValues = 5
	gapMargin    = 4
	sameMargin   = 10
	// leastSpan allows for a busy machine.
	leastSpan = 3 * time.Second
)

// Run is what one instance did while it was watched.
type Run struct {
	// Name is the fleet's member, or else the instance's endpoint.
	Name    string
	Records []*Summary
	// Remarks are what the reader should know of it, such as its faults.
	Remarks []string
	// Refusal is why the first record that could not be followed was not, with what to set.
	Refusal string
}

// Draft returns an expect.toml that all the runs, each of that length, pass with room to spare. A record that
// every run has gets one entry, for the tag by which the runs were chosen. Any other gets one for each member that has it.
func Draft(runs []Run, tag string, length time.Duration) (string, error) {
	var head, body strings.Builder
	fmt.Fprintf(&head, "# Drafted from a run of %s. The limits are guesses with wide margins: tighten them to what you know.\n", length)
	var keys []string
	byKey, holders := map[string][]*Summary{}, map[string][]string{}
	for _, run := range runs {
		for _, remark := range run.Remarks {
			head.WriteString(comment(remark))
		}
		for _, s := range run.Records {
			if byKey[s.Key] == nil {
				keys = append(keys, s.Key)
			}
			byKey[s.Key] = append(byKey[s.Key], s)
			holders[s.Key] = append(holders[s.Key], run.Name)
		}
	}
	addEntry := func(key, tag string, summaries ...*Summary) {
		lines := draftRecord(summaries, length)
		if lines == "" {
			return
		}
		if tag != "" {
			lines = "tag = " + quote(tag) + "\n" + lines
		}
		fmt.Fprintf(&body, "\n[[expect]]\nrecord = %s\n%s", quote(key), lines)
	}
	for _, key := range keys {
		if len(byKey[key]) == len(runs) {
			addEntry(key, tag, byKey[key]...)
			continue
		}
		for i, name := range holders[key] {
			addEntry(key, name, byKey[key][i])
		}
	}
	if body.Len() == 0 {
		hint := "learn for longer, or write " + Path + " by hand"
		if refused := slices.IndexFunc(runs, func(run Run) bool { return run.Refusal != "" }); refused >= 0 {
			hint += "; " + runs[refused].Refusal
		}
		return "", fault.New(fault.CodeNoValue, "no record was seen to give a value in %s", length).WithHint("%s", hint)
	}
	return head.String() + "version = 1\n" + body.String(), nil
}

// draftRecord returns the lines for one record, of which each instance that has it gives a summary.
func draftRecord(all []*Summary, length time.Duration) string {
	if slices.ContainsFunc(all, func(s *Summary) bool { return s.Unseen }) {
		return ""
	}
	fewest := uint64(math.MaxUint64)
	gap := time.Duration(0)
	idle := true
	for _, s := range all {
		fewest = min(fewest, s.Values)
		gap = max(gap, s.Gap)
		idle = idle && s.Idle
	}
	origin := all[0].Origin
	switch {
	case fewest >= steadyValues && gap <= length/3:
		return fmt.Sprintf("every = %q  # %d values, at most %s apart\n", spanAbove(gapMargin*gap), fewest, gap.Round(10*time.Millisecond)) + draftValues(all)
	case fewest == 0 && (origin == "passive" || origin == ""):
		return ""
	case idle && origin != "source":
		return "quiet = true  # it gave nothing; if it should flow, write every in place of this\n"
	}
	advice := fmt.Sprintf("# %d values show no pace: learn for longer, or add every = \"...\" or quiet = true\n", fewest)
	if origin == "link" {
		advice += "# Until then a check may miss this link's outage, or be unknown while it is idle.\n"
	}
	return advice
}

func draftValues(all []*Summary) string {
	var conditions, seen, varies []string
	var same time.Duration
	for _, first := range all[0].fields {
		low := first.min
		high := first.max
		longest := time.Duration(0)
		reading, restless := true, true
		for _, s := range all {
			n := s.field(first.path)
			if n == nil || n.count < s.read || !n.measures() {
				reading = false
				break
			}
			low = min(low, n.min)
			high = max(high, n.max)
			longest = max(longest, n.longestSame)
			restless = restless && n.restless()
		}
		margin := max(2*(high-low), math.Abs(low)/2, math.Abs(high)/2)
		condition := fmt.Sprintf("%s >= %s && %[1]s <= %[3]s", first.path, rounded(low-margin, margin, math.Floor), rounded(high+margin, margin, math.Ceil))
		if !reading || margin > 1e15 || len(strings.Join(conditions, " && "))+len(condition) > fault.MaxSource-4 {
			continue
		}
		conditions = append(conditions, condition)
		seen = append(seen, fmt.Sprintf("%.4g to %.4g", low, high))
		if restless {
			varies = append(varies, quote(first.path))
			same = max(same, longest)
		}
	}
	if conditions == nil {
		return ""
	}
	lines := fmt.Sprintf("holds = %s  # seen: %s\n", quote(strings.Join(conditions, " && ")), strings.Join(seen, ", "))
	if varies != nil {
		lines += fmt.Sprintf("varies = [%s]\nfrozen_after = %q\n", strings.Join(varies, ", "), spanAbove(sameMargin*same))
	}
	return lines
}

// rounded keeps of x the digits that matter beside the margin.
func rounded(x, margin float64, outward func(float64) float64) string {
	exponent := int(math.Floor(math.Log10(margin / 2)))
	unit := math.Pow10(exponent)
	return strconv.FormatFloat(outward(x/unit)*unit+0, 'f', max(-exponent, 0), 64)
}

// spanAbove returns a round span of at least d.
func spanAbove(d time.Duration) string {
	seconds := math.Ceil(max(d, leastSpan).Seconds())
	switch {
	case seconds > 120:
		return fmt.Sprintf("%.0fm", math.Ceil(seconds/60))
	case seconds > 5:
		seconds = 5 * math.Ceil(seconds/5)
	}
	return fmt.Sprintf("%.0fs", seconds)
}

func quote(text string) string {
	quoted, _ := toml.Marshal(text) // any text can be written
	return strings.TrimSpace(string(quoted))
}

// comment keeps an instance's text from ending the line.
func comment(text string) string {
	quoted := strconv.QuoteToGraphic(text)
	return "# " + strings.ReplaceAll(quoted[1:len(quoted)-1], `\"`, `"`) + "\n"
}
