package render

import (
	"strings"
	"testing"

	"aimpipe/internal/sample"
)

func TestAValueWithLineBreaksStaysOnOneLine(t *testing.T) {
	var out strings.Builder
	p := NewEventPrinter(&out, "", false, nil)
	p.Print(sample.Event{Key: "a", Data: []byte("{\r\n\t\"n\": 1.50,\n\t\"text\": \"a b\"\n}")})
	if err := p.Flush(); err != nil {
		t.Fatal(err)
	}
	if want := `"value":{"n":1.50,"text":"a b"}}` + "\n"; !strings.HasSuffix(out.String(), want) {
		t.Errorf("got %q", out.String())
	}
}
