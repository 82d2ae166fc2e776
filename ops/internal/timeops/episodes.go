package timeops

import (
	"cmp"

	"aimpipe/internal/joint"
	"aimpipe/internal/series"
	"aimpipe/internal/timespec"
	"aimpipe/ops/internal/instance"
	"aimpipe/pipeline"
)

type episodesParams struct {
	heldParams
	When  pipeline.Predicate `json:"when" alias:"condition,expr" doc:"A condition on a value's fields, as for where. It may use those of all the records; KEY.FIELD names one record's."`
	Field string             `json:"field,omitempty" doc:"A path in each value, which when may then call value."`
	For   string             `json:"for,omitempty" doc:"Drops the episodes that are shorter than this, such as 30s."`
	Gap   string             `json:"gap,omitempty" doc:"First joins those that are at most this far apart."`
	Every string             `json:"every,omitempty" alias:"bucket,interval" doc:"As for stats. Gives rows {at, count, seconds, share}, where count is the episodes that start in it."`
}

func episodesOp(instances *instance.Set) *pipeline.Definition {
	return seriesOp(instances, pipeline.Op[episodesParams, pipeline.Raw[episodesResult]]{
		Name:     "episodes",
		Summary:  "Gives how often a condition held, when, for how long, and for what share of the time.",
		Brief:    "episodes(when:'on && lpm<1',for:'5m',every)→count,seconds,share (top:1)",
		Keywords: "how often how long above below threshold exceeded duration periods times when last outage downtime uptime runtime starts share",
		Example:  `[{"op":"episodes","params":{"record_name":"pump.motor","since":"1h","when":"celsius > 65","gap":"10s"}}]`,
		Rows:     "episodes",
		Recount:  recountEpisodes,
		Check: func(p episodesParams) error {
			_, everyErr := timespec.ParseEvery(p.Every)
			_, err := p.finder()
			return cmp.Or(everyErr, err)
		},
	}, episodes)
}

func (p episodesParams) finder() (series.EpisodeFinder, error) {
	least, forErr := parseLength("for", p.For)
	join, gapErr := parseLength("gap", p.Gap)
	return series.EpisodeFinder{Least: least, Join: cmp.Or(join, -1)}, cmp.Or(forErr, gapErr)
}

// An episodeSearch finds the episodes of each subject of the condition.
type episodeSearch struct {
	pass    *readPass
	params  episodesParams
	buckets buckets
	when    *conditions
	// template is the finder that each subject starts with.
	template series.EpisodeFinder
	subjects map[*joint.Record]*subjectEpisodes
}

// subjectEpisodes are the episodes of one record, or of the records that the condition combines.
type subjectEpisodes struct {
	record  *seenRecord
	subject *joint.Record
	finder  series.EpisodeFinder
	listed  []series.Episode
	// sequel follows an episode past the end of the span. It is nil unless that one is still too short.
	sequel *series.EpisodeFinder
	// knownFrom is when the condition was first known. An episode that starts then may have begun earlier.
	knownFrom series.Time
}

func episodes(r *readPass, p episodesParams) (pipeline.Raw[episodesResult], error) {
	template, _ := p.finder() // The op's Check has refused bad params.
	if !r.Timed && (template.Least > 0 || template.Join > 0) {
		return "", errNeedsTime("for or gap")
	}
	buckets, err := newBuckets(r, p.Every)
	if err != nil {
		return "", err
	}
	template.Edges = buckets.edges
	search := (&episodeSearch{params: p, buckets: buckets, template: template}).on(r)
	earlier, err := r.LookBackWhile(search.startsAtCut)
	if err != nil {
		return "", err
	}
	if err := r.TrackChanges(earlier, search.takeMoment); err != nil {
		return "", err
	}
	if err := search.when.check(); err != nil {
		return "", err
	}
	r.NoteSilences()
	if err := search.followShortEpisodes(); err != nil {
		return "", err
	}
	result, err := search.result()
	return pipeline.Raw[episodesResult](result), err
}

// on returns a fresh search with the same params for a pass.
func (s *episodeSearch) on(r *readPass) *episodeSearch {
	var named *field
	if s.params.Field != "" {
		named = newField(s.params.Field)
	}
	return &episodeSearch{pass: r, params: s.params, buckets: s.buckets, template: s.template,
		when: newConditions(r, s.params.When, named), subjects: map[*joint.Record]*subjectEpisodes{}}
}

func (s *episodeSearch) takeMoment(at series.Time, changes []change) {
	if s.pass.ExcludesEnd && at >= s.pass.Asked.End {
		s.takeLaterMoment(at, changes)
		return
	}
	at = min(at, s.pass.Asked.End) // A live read goes on a little past its span.
	s.when.update(changes, func(instance string, subject *joint.Record) {
		found := s.episodesOf(instance, subject)
		if subject.Known {
			found.knownFrom = min(found.knownFrom, at)
		}
		found.finder.Set(at, truthOf(subject.Verdict))
	})
}

func (s *episodeSearch) episodesOf(instance string, subject *joint.Record) *subjectEpisodes {
	const subjectBytes, bucketBytes, episodeBytes = 512, 32, 200
	if found := s.subjects[subject]; found != nil {
		return found
	}
	found := &subjectEpisodes{record: s.pass.record(recordID{instance, subject.Key}), subject: subject, finder: s.template, knownFrom: series.Forever}
	found.finder.Found = func(e series.Episode) {
		if len(found.listed) < mostRows && !s.buckets.isCut {
			found.listed = append(found.listed, e)
			s.pass.charge(episodeBytes)
		}
	}
	s.subjects[subject] = found
	s.pass.charge(subjectBytes + s.buckets.count()*bucketBytes)
	return found
}

func truthOf(verdict joint.Verdict) series.Truth {
	switch {
	case verdict.Holds:
		return series.True
	case verdict.Known:
		return series.False
	case verdict.Interrupted:
		return series.Interrupted
	}
	return series.Undefined
}
