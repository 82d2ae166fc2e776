package timespec

import (
	_ "embed"
	"path"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // A gateway or a Windows machine may have no zone database.

	"aimpipe/internal/fault"
)

// zoneNames lists the zones of the built-in database, which has no way to list them itself.
//
//go:embed zones.txt
var zoneNames string

// LoadZone returns the zone that has an IANA name, in any letter case. The error for any other name has the nearest ones.
func LoadZone(name string) (*time.Location, error) {
	name = strings.TrimSpace(name)
	known := strings.Fields(zoneNames)
	if i := slices.IndexFunc(known, func(zone string) bool { return strings.EqualFold(zone, name) }); i >= 0 {
		name = known[i]
	}
	if zone, err := time.LoadLocation(name); err == nil && name != "" {
		return zone, nil
	}
	err := fault.Invalid("%s is not a known time zone", fault.Quote(name))
	if nearest := nearestZones(name, known); nearest != nil {
		return nil, err.WithHint("did you mean %s?", strings.Join(nearest, " or "))
	}
	return nil, err.WithHint("give an IANA name such as Europe/Berlin, America/New_York or UTC")
}

// nearestZones compares only the cities, because people leave out the continent or get it wrong.
func nearestZones(name string, known []string) (nearest []string) {
	const most = 3
	var cities []string
	for _, zone := range known {
		cities = append(cities, path.Base(zone))
	}
	for _, city := range fault.Near(path.Base(strings.ReplaceAll(name, " ", "_")), cities) {
		zone := known[slices.Index(cities, city)]
		if len(nearest) < most && !slices.Contains(nearest, zone) {
			nearest = append(nearest, zone)
		}
	}
	return nearest
}

// instantsOf returns the instants at which a zone's clocks show a reading, which is given as if it were in UTC.
// There are two if the clocks were set back over it, earlier first, and none if they jumped over it.
func instantsOf(reading time.Time, zone *time.Location) (instants []time.Time) {
	// The offsets in force a day before and a day after are the only ones that can apply.
	for _, around := range []time.Time{reading.Add(-day), reading.Add(day)} {
		_, offset := around.In(zone).Zone()
		at := reading.Add(-time.Duration(offset) * time.Second).In(zone)
		if readingAt(at).Equal(reading) && !slices.ContainsFunc(instants, at.Equal) {
			instants = append(instants, at)
		}
	}
	return instants
}

// firstInstantOf returns the first instant at which a zone's clocks show that reading or a later one.
// Some zones change their clocks at midnight, so a day may start at 01:00, or have two midnights.
func firstInstantOf(reading time.Time, zone *time.Location) time.Time {
	if instants := instantsOf(reading, zone); instants != nil {
		return instants[0]
	}
	_, jump := reading.Add(-day).In(zone).ZoneBounds()
	return jump
}

// readingAt returns what the clocks of t's zone show at t, as if it were in UTC. Days can be added to that without surprises.
func readingAt(t time.Time) time.Time {
	_, offset := t.Zone()
	return t.UTC().Add(time.Duration(offset) * time.Second)
}
