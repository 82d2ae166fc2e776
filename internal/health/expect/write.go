package expect

import (
	"context"
	"slices"

	"github.com/tidwall/gjson"

	"aimpipe/aimx"
	"aimpipe/internal/fault"
	"aimpipe/internal/joint"
)

// CheckWrite fails if a value that is to be written to a record breaks a critical holds by itself.
func (rules Rules) CheckWrite(ctx context.Context, key string, value []byte) error {
	for _, rule := range rules.Covering(key) {
		if rule.IsCritical && !rule.Holds.IsZero() && rule.isBrokenBy(ctx, key, value) {
			return rule.refusal(value)
		}
	}
	return nil
}

// A SettingReader returns the present value of a record that clients can write, and nil for any other record.
type SettingReader func(key string) ([]byte, error)

// CheckBesideSettings fails if a value would break a critical holds that ties its record to other settings, as low < high does.
// Readings do not count, since they follow a write only later: a pump is switched on while there is still no flow.
// A holds that is broken already lets the write pass, so that its settings can be corrected one at a time.
func (rules Rules) CheckBesideSettings(ctx context.Context, key string, value []byte, read SettingReader) error {
	for _, rule := range rules.Covering(key) {
		if !rule.IsCritical || !rule.IsJoint() {
			continue
		}
		condition := joint.New(rule.Holds)
		for _, name := range slices.DeleteFunc(append([]string{key}, rule.Records...), aimx.IsPattern) {
			present, err := read(name)
			if err != nil {
				return err
			}
			if present != nil {
				condition.Set(name, gjson.ParseBytes(present))
			}
		}
		wasBroken := isBroken(ctx, condition)
		condition.Set(key, gjson.ParseBytes(value))
		if !wasBroken && isBroken(ctx, condition) {
			return rule.refusal(value)
		}
	}
	return nil
}

// isBroken is false for a condition that cannot be judged, which a check reports.
func isBroken(ctx context.Context, condition *joint.Condition) bool {
	subjects, _ := condition.Evaluate(ctx)
	return slices.ContainsFunc(subjects, func(subject *joint.Record) bool { return subject.Known && !subject.Holds })
}

func (r *Rule) refusal(value []byte) error {
	message := ""
	if r.Message != "" {
		message = ": " + r.Message
	}
	return fault.New(fault.CodeNotAllowed, "%s breaks %s (%s)%s", fault.Preview(string(value)), r.HoldsText, r.Place, message).
		WithHint("write a value that meets it, or change the expectation")
}

func (r *Rule) isBrokenBy(ctx context.Context, key string, value []byte) bool {
	if r.IsJoint() {
		condition := joint.New(r.Holds)
		condition.Set(key, gjson.ParseBytes(value))
		subjects, err := condition.Evaluate(ctx)
		return err == nil && len(subjects) == 1 && !subjects[0].Holds
	}
	// A value that has the fields breaks it also with a null or with another type, which is an error here.
	holds, _ := r.Holds.Matches(ctx, value)
	return !holds && r.Holds.Fits(value) == nil
}
