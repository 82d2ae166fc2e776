package tail

import (
	"strings"
	"testing"

	"aimpipe/aimx"
)

func TestAValueWithLineBreaksStaysOnOneLine(t *testing.T) {
	var out strings.Builder
	p := newPrinter(Options{Out: &out}, nil)
	p.print("", aimx.Event{Kind: aimx.Arrived, Key: "a", Value: aimx.Value{Data: []byte("{\r\n\t\"n\": 1.50,\n\t\"text\": \"a b\"\n}")}})
	if err := p.flush(); err != nil {
		t.Fatal(err)
	}
	if want := `"value":{"n":1.50,"text":"a b"}}` + "\n"; !strings.HasSuffix(out.String(), want) {
		t.Errorf("got %q", out.String())
	}
}
