package anomaly_test

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"aimpipe/internal/anomaly"
	"aimpipe/internal/sample"
	"aimpipe/internal/series"
)

// A dataFile is a file of a public benchmark, whose first column is the time.
type dataFile struct {
	name   string
	header []string
	rows   [][]string
	events []sample.Event
}

// readDataFiles reads the files below the folder that an environment variable names. Each has that many columns of values.
func readDataFiles(t testing.TB, variable string, comma rune, columns int, patterns ...string) (files []dataFile) {
	if os.Getenv(variable) == "" {
		t.Skip(variable + " is not set")
	}
	for _, pattern := range patterns {
		paths, _ := filepath.Glob(filepath.Join(os.Getenv(variable), pattern))
		for _, path := range paths {
			files = append(files, readDataFile(t, path, comma, columns))
		}
	}
	if files == nil {
		t.Fatalf("%s has no files like %s", variable, patterns)
	}
	return files
}

func readDataFile(t testing.TB, path string, comma rune, columns int) dataFile {
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	reader := csv.NewReader(strings.NewReader(string(text)))
	reader.Comma = comma
	table, err := reader.ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	file := dataFile{name: filepath.Base(filepath.Dir(path)) + "/" + filepath.Base(path), header: table[0], rows: table[1:]}
	for _, row := range file.rows {
		var members []string
		for i := 1; i <= columns; i++ {
			members = append(members, fmt.Sprintf("%q:%s", file.header[i], row[i]))
		}
		file.events = append(file.events, sampleOf("", parseTime(t, row[0]), "{"+strings.Join(members, ",")+"}"))
	}
	return file
}

func parseTime(t testing.TB, text string) time.Time {
	at, err := time.Parse(time.DateTime, text)
	if err != nil {
		t.Fatal(err)
	}
	return at
}

// findings returns those other than gaps, with so many rows as the baseline.
func (f dataFile) findings(t testing.TB, baseline int) []anomaly.Finding {
	all := search(t, f.events, f.events[baseline].At).Findings
	return slices.DeleteFunc(all, func(found anomaly.Finding) bool { return found.Kind == anomaly.Gap })
}

func (f dataFile) rowAt(at time.Time) int {
	row, _ := slices.BinarySearchFunc(f.events, at, func(e sample.Event, at time.Time) int { return e.At.Compare(at) })
	return row
}

// A nabScore is the outcome of one or more files, by the benchmark's standard profile.
type nabScore struct {
	sum                    float64
	windows, found, alarms int
}

func (s nabScore) total() float64 { return 100 * (s.sum + float64(s.windows)) / float64(2*s.windows) }

func (s *nabScore) add(other nabScore) {
	s.sum += other.sum
	s.windows += other.windows
	s.found += other.found
	s.alarms += other.alarms
}

func readNABWindows(t testing.TB) (windows map[string][][2]string) {
	text, err := os.ReadFile(filepath.Join(os.Getenv("AIMPIPE_NAB"), "labels/combined_windows.json"))
	if err == nil {
		err = json.Unmarshal(text, &windows)
	}
	if err != nil {
		t.Fatal(err)
	}
	return windows
}

// scoreNAB takes the start of each finding as one detection.
func scoreNAB(t testing.TB, file dataFile, labels [][2]string) nabScore {
	const falseAlarm = 0.11
	sigmoid := func(y float64) float64 { return 2/(1+math.Exp(5*y)) - 1 }
	baseline := min(len(file.rows)*15/100, 750)
	score := nabScore{windows: len(labels), sum: -float64(len(labels))}
	isFound := map[int]bool{}
	for _, f := range file.findings(t, baseline) {
		row := file.rowAt(f.Start.UTC())
		if row < baseline {
			continue
		}
		window, position := -1, math.Inf(1) // the last one that began by then, and how far past its end the row is
		for i, label := range labels {
			if first, last := file.rowAt(parseTime(t, label[0])), file.rowAt(parseTime(t, label[1])); first <= row {
				window, position = i, float64(row-last-1)/float64(last-first+1)
			}
		}
		if position >= 0 {
			score.sum += falseAlarm * sigmoid(position)
			score.alarms++
		} else if !isFound[window] {
			isFound[window] = true
			score.sum += 1 + sigmoid(position)/sigmoid(-1)
			score.found++
		}
	}
	return score
}

// BenchmarkNAB scores the Numenta Anomaly Benchmark. AIMPIPE_NAB names the folder that holds its data and labels.
func BenchmarkNAB(b *testing.B) {
	files, windows := readDataFiles(b, "AIMPIPE_NAB", ',', 1, "data/*/*.csv"), readNABWindows(b)
	var score nabScore
	for b.Loop() {
		score = nabScore{}
		for _, file := range files {
			score.add(scoreNAB(b, file, windows[file.name]))
		}
	}
	b.ReportMetric(score.total(), "score")
	b.ReportMetric(100*float64(score.found)/float64(score.windows), "%-found")
	b.ReportMetric(float64(score.alarms)/float64(len(files)), "false-alarms/file")
}

// A skabScore counts rows by their label and by whether a finding covers them.
type skabScore map[skabOutcome]float64

type skabOutcome struct{ isLabelled, isFaulty, isFlagged bool }

func (s skabScore) figures() (f1, falseAlarms, missed, ofFaultFree float64) {
	hits, misses := s[skabOutcome{true, true, true}], s[skabOutcome{true, true, false}]
	alarms, quiet := s[skabOutcome{true, false, true}], s[skabOutcome{true, false, false}]
	free := s[skabOutcome{isFlagged: true}]
	return hits / (hits + (alarms+misses)/2), 100 * alarms / (alarms + quiet), 100 * misses / (misses + hits), 100 * free / (free + s[skabOutcome{}])
}

func (s skabScore) add(t testing.TB, file dataFile, baseline int) {
	found, label := file.findings(t, baseline), slices.Index(file.header, "anomaly")
	for i := baseline; i < len(file.rows); i++ {
		isFlagged := slices.ContainsFunc(found, func(f anomaly.Finding) bool { return f.Holds(series.At(file.events[i].At)) })
		s[skabOutcome{label >= 0, label >= 0 && strings.HasPrefix(file.rows[i][label], "1"), isFlagged}]++
	}
}

// BenchmarkSKAB scores the Skoltech Anomaly Benchmark, in which the first 400 rows of a file are normal. AIMPIPE_SKAB names its data folder.
func BenchmarkSKAB(b *testing.B) {
	files := readDataFiles(b, "AIMPIPE_SKAB", ';', 8, "*.csv", "*/*.csv")
	score := skabScore{}
	for b.Loop() {
		for _, file := range files {
			score.add(b, file, 400)
		}
	}
	f1, falseAlarms, missed, ofFaultFree := score.figures()
	b.ReportMetric(f1, "F1")
	b.ReportMetric(falseAlarms, "%-false-alarms")
	b.ReportMetric(missed, "%-missed")
	b.ReportMetric(ofFaultFree, "%-of-fault-free")
}
