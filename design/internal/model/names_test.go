package model

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestNames(t *testing.T) {
	for variant, want := range map[string]string{"gateway-01": "Gateway01", "a_bC--d": "ABCD", "über": "Über", "_": ""} {
		if got := Pascal(variant); got != want {
			t.Errorf("Pascal(%q) = %q, want %q", variant, got, want)
		}
	}
	for record, want := range map[string]string{"CO2Level": "c_o2_level", "OtaCommand": "ota_command", "ÜberAll": "über_all"} {
		if got := Snake(record); got != want {
			t.Errorf("Snake(%q) = %q, want %q", record, got, want)
		}
	}
	if got := (Record{KeyPrefix: "a", KeyVariants: []string{"b", ".c"}}).Keys(); !slices.Equal(got, []string{"ab", "a.c"}) {
		t.Errorf("Keys() = %q", got)
	}
	if CanonicalIdent("r#e\u0301") != "é" {
		t.Error("rustc ignores r# and compares in NFC")
	}
}

func TestIsIdent(t *testing.T) {
	for _, name := range []string{"a", "_a1", "größe", "温度", "r#type", "r#a", "gen", "union"} {
		if !IsIdent(name) {
			t.Errorf("%q is an identifier", name)
		}
	}
	for _, name := range []string{"", "_", "1", "floor.1", "a b", "a-b", "type", "Self", "try", "r#", "r#self", "m²", "🌡", "a\u202e", "\u037a"} {
		if IsIdent(name) {
			t.Errorf("%q is no identifier", name)
		}
	}
}

func TestSplitAddress(t *testing.T) {
	if scheme, resource, ok := SplitAddress("mqtt:///a/b?qos=1"); scheme != "mqtt" || resource != "a/b" || !ok {
		t.Errorf("got %q, %q, %v", scheme, resource, ok)
	}
	for _, address := range []string{"", "a/b", "://a", "mqtt://", "mqtt:///?a"} {
		if _, _, ok := SplitAddress(address); ok {
			t.Errorf("AimDB refuses %q", address)
		}
	}
}

func TestWrites(t *testing.T) {
	s := &State{Records: []Record{
		{Name: "In", KeyVariants: []string{"a", "b"}},
		{Name: "Out", KeyVariants: []string{"a", "b", "c"}},
	}}
	port := func(record string, variants ...string) []Port { return []Port{{Record: record, Variants: variants}} }
	for name, c := range map[string]struct {
		inputs, outputs []Port
		want            string
	}{
		"source":        {nil, port("Out", "b", "b", "unknown"), "b[] "},
		"paired":        {port("In"), port("Out"), "a[{0 a}] b[{0 b}] c unfed "},
		"one to all":    {port("In", "b"), port("Out"), "a[{0 b}] b[{0 b}] c[{0 b}] "},
		"all to one":    {port("In"), port("Out", "c"), "c[{0 a} {0 b}] "},
		"join":          {append(port("In"), port("Out", "c")...), port("Out", "a"), "a[{0 a} {1 c}] "},
		"unknown input": {port("Gone"), port("Out", "a"), "a unfed "},
	} {
		s.Tasks = []Task{{Inputs: c.inputs, Outputs: c.outputs}}
		got := ""
		for _, write := range NewFlow(s).Writes(0) {
			if write.Unfed >= 0 {
				got += write.Key.Variant + " unfed "
			} else {
				got += fmt.Sprintf("%s%v ", write.Key.Variant, write.Inputs)
			}
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

// A type goes into Rust unquoted, so it must hold nothing but what was read of it.
func FuzzParseType(f *testing.F) {
	for _, seed := range []string{"u8", "Option< Vec<[f32;03]> >", "Vec<u8>, x: Vec<u8>", "[u8; 99999999999999999999]"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		parsed, err := ParseType(text)
		if err != nil {
			return
		}
		again, err := ParseType(parsed.String())
		if err != nil || again.String() != parsed.String() || strings.ContainsAny(parsed.String(), ",:{}\n") {
			t.Errorf("%q gives %s, and then %s, %v", text, parsed, again, err)
		}
	})
}
