package wire

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"
)

var goodFrames = map[string]message{
	`{"t":"reply","id":18446744073709551615,"ok":null}`:    {kind: reply, id: 1<<64 - 1, data: []byte("null")},
	`{"t":"reply","id":2,"err":"denied"}`:                  {kind: reply, id: 2, refusal: &refusal{code: "denied"}},
	`{"t":"event","seq":3,"sub":"7","data":[3.0]}`:         {kind: event, seq: 3, sub: "7", data: []byte("[3.0]")},
	`{"t":"snap","seq":1,"last":true,"sub":"7","data":""}`: {kind: snap, seq: 1, sub: "7", data: []byte(`""`)},
	`{"t":"pong"}`:           {kind: ignored},
	`{"id":1,"result":null}`: {kind: reply, id: 1, data: []byte("null")},
	`{"id":0,"error":{"code":"parse_error","message":"x"}}`:      {kind: reply, refusal: &refusal{"parse_error", "x"}},
	`{"event":{"subscription_id":"s","sequence":4,"data":true}}`: {kind: event, seq: 4, sub: "s", data: []byte("true")},
	`{"version":"1.0"}`: {kind: greeting, data: []byte(`{"version":"1.0"}`)},
	`{"error":"authentication_failed","message":"x"}`: {kind: greeting, refusal: &refusal{"authentication_failed", "x"}},
}

var badFrames = []string{
	``, `[]`, `"t"`, `{}`, `{"t":"reply","id":1}`, `{"t":"reply","id":1,"ok":1,"err":"x"}`, `{"t":"event","sub":"1","data":1}`,
	`{"id":1,"result":[1}`, "{\"id\":1,\"result\":\"\xff\"}", `{"event":{}}`,
	`{"id":1,"result":` + strings.Repeat("[", 20_000) + strings.Repeat("]", 20_000) + `}`,
}

func TestDecode(t *testing.T) {
	for payload, want := range goodFrames {
		got, ok := decode([]byte(payload))
		sameRefusal := got.refusal == want.refusal || got.refusal != nil && want.refusal != nil && *got.refusal == *want.refusal
		if !ok || !sameRefusal || got.kind != want.kind || got.id != want.id || got.sub != want.sub ||
			got.seq != want.seq || string(got.data) != string(want.data) {
			t.Errorf("%s = %+v, %v", payload, got, ok)
		}
	}
	for _, payload := range badFrames {
		if got, ok := decode([]byte(payload)); ok {
			t.Errorf("%.60q was taken as %+v", payload, got)
		}
	}
}

// FuzzDecode checks that whatever is handed on as a value is whole JSON, cut from the frame.
func FuzzDecode(f *testing.F) {
	for payload := range goodFrames {
		f.Add(payload)
	}
	for _, payload := range badFrames[:len(badFrames)-1] {
		f.Add(payload)
	}
	f.Fuzz(func(t *testing.T, payload string) {
		m, ok := decode([]byte(payload))
		if !ok || m.kind == ignored || m.refusal != nil {
			return
		}
		if !json.Valid(m.data) || !utf8.Valid(m.data) || !strings.Contains(payload, string(m.data)) {
			t.Fatalf("%q gave the value %q", payload, m.data)
		}
	})
}
