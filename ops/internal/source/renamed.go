package source

import (
	"slices"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"aimpipe/aimx"
	"aimpipe/internal/jsondiff"
)

// AimDB does not say under which name a record is persisted. So a stored name that is no key is
// taken for a record's only if it holds the value that the record has now, and no other record could be meant.

// candidate is a record that may be persisted under another name.
type candidate struct {
	key     string
	value   gjson.Result // does not exist if it cannot be read
	cleared bool         // it cannot be behind any name
	names   []string     // that hold its value
}

// otherNames returns the names of the keys for which that is certain.
func (p *Past) otherNames(keys []string, mayBeStored func(key string) bool) map[string]string {
	const most = 24
	var orphans []string
	for name := range p.newest {
		if !slices.Contains(keys, name) {
			orphans = append(orphans, name)
		}
	}
	var candidates []*candidate
	wanted := false
	for _, key := range keys {
		if mayBeStored(key) && p.newest[key].Data == nil {
			candidates = append(candidates, &candidate{key: key})
			wanted = wanted || slices.ContainsFunc(p.Stored, func(s *Stored) bool { return s.Key == key })
		}
	}
	if !wanted || orphans == nil || len(orphans) > most || len(candidates) > 4*most {
		return nil
	}
	p.readNow(candidates)
	if !p.compare(candidates, orphans) {
		return nil
	}
	names := map[string]string{}
	for _, c := range candidates {
		if len(c.names) == 1 && !slices.ContainsFunc(candidates, func(other *candidate) bool { return other != c && p.rivals(c, other) }) {
			names[c.key] = c.names[0]
		}
	}
	return names
}

func (p *Past) readNow(candidates []*candidate) {
	const ringWait, together = time.Second, 16
	for some := range slices.Chunk(candidates, together) {
		var reads sync.WaitGroup
		for _, c := range some {
			reads.Go(func() {
				record, _ := p.client.Sparing().Lookup(p.call, c.key)
				if record.Buffer == aimx.Mailbox { // its one tap is there to act on its messages
					c.cleared = true
					return
				}
				value, err := p.client.Sparing().Get(p.call, c.key, ringWait)
				c.value = gjson.ParseBytes(value)
				c.cleared = aimx.Is(err, aimx.NoValue) && record.Buffer != aimx.Ring
			})
		}
		reads.Wait()
	}
}

// compare looks for the candidates' values among what each name has stored since it was listed.
func (p *Past) compare(candidates []*candidate, names []string) (ok bool) {
	const storing, most = 50 * time.Millisecond, 2000
	if p.call.Sleep(storing) != nil {
		return false
	}
	for _, name := range names {
		stored, err := p.client.History(p.call, aimx.Query{Name: name, From: p.newest[name].At, Limit: most})
		if err != nil || len(stored) == most {
			return false
		}
		for _, c := range candidates {
			same := func(s aimx.Stored) bool {
				return len(jsondiff.Where(c.value, gjson.ParseBytes(s.Data), jsondiff.SameAsF32)) == 0
			}
			if c.value.Exists() && slices.ContainsFunc(stored, same) {
				c.names = append(c.names, name)
			}
		}
	}
	return true
}

// rivals reports whether the other record could be the one behind c's name. One that cannot be read could, if it is of c's type.
func (p *Past) rivals(c, other *candidate) bool {
	if other.value.Exists() || other.cleared {
		return slices.Contains(other.names, c.names[0])
	}
	own, err := p.client.Sparing().Record(p.call, c.key)
	theirs, otherErr := p.client.Sparing().Record(p.call, other.key)
	return err != nil || otherErr != nil || own.Type == theirs.Type
}
