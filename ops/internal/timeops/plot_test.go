package timeops_test

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"image"
	"image/png"
	"slices"
	"strings"
	"testing"

	"github.com/mark3labs/mcp-go/mcp"

	"aimpipe/ops"
	"aimpipe/ops/internal/opstest"
	"aimpipe/pipeline"
)

// picture returns what a model is shown of a plot with those params.
func picture(t *testing.T, c *opstest.Client, params string) image.Image {
	t.Helper()
	result, err := c.CallTool(t.Context(), mcp.CallToolRequest{Params: mcp.CallToolParams{
		Name: "inspect", Arguments: json.RawMessage(`{"steps":[{"op":"plot","params":` + params + `}]}`)}})
	if err != nil || len(result.Content) != 2 {
		t.Fatalf("the answer is %.600v (%v)", result, err)
	}
	content, _ := mcp.AsImageContent(result.Content[1])
	data, _ := base64.StdEncoding.DecodeString(content.Data) // decoding the picture shows a failure
	drawn, err := png.Decode(bytes.NewReader(data))
	if err != nil {
		t.Fatal(err)
	}
	if tokens := drawn.Bounds().Dx() * drawn.Bounds().Dy() / 750; tokens > 500 {
		t.Errorf("the picture costs %d tokens", tokens)
	}
	return drawn
}

// lineTops gives, for each column from the first line's start to its end, the highest pixel of it below the legend, or -1.
func lineTops(drawn image.Image) (tops []int) {
	const legend = 20
	for x := range drawn.Bounds().Dx() {
		top := -1
		for y := drawn.Bounds().Dy() - 1; y >= legend; y-- {
			if red, _, blue, _ := drawn.At(x, y).RGBA(); blue > red+0x2000 {
				top = y
			}
		}
		if top >= 0 || tops != nil {
			tops = append(tops, top)
		}
	}
	for len(tops) > 0 && tops[len(tops)-1] < 0 {
		tops = tops[:len(tops)-1]
	}
	return tops
}

func TestAPlotKeepsItsPeaksAndItsGaps(t *testing.T) {
	const n = 60_000 // more than are kept one by one
	tops := lineTops(picture(t, opstest.Connect(t, ops.Config{}), `{"of":`+timedRows(n, func(i int) string {
		switch {
		case i == n/4+1:
			return "99"
		case i/(n/10) == 5:
			return ""
		case i/(n/10) == 8:
			return "null"
		}
		return fmt.Sprint(i % 2)
	})+`}`))
	at := func(share float64) int { return tops[int(share*float64(len(tops)))] }
	if peak := slices.Min(tops[len(tops)/4-3:][:7]); at(0.1)-peak < 100 {
		t.Errorf("the peak reaches row %d, and the rest row %d", peak, at(0.1))
	}
	for share, drawn := range map[float64]bool{0.48: true, 0.52: false, 0.58: false, 0.62: true, 0.85: false, 0.95: true} {
		if (at(share) >= 0) != drawn {
			t.Errorf("at %v of the way the line's top is %d", share, at(share))
		}
	}
}

func TestManyScalesStillMakeASmallPicture(t *testing.T) {
	c := opstest.Connect(t, ops.Config{})
	rows := timedRows(50, func(i int) string {
		fields := listOf(9, func(j int) string { return fmt.Sprintf(`"f%d":%de%d`, j, i%7+1, 10*j-40) })
		return "{" + fields[1:len(fields)-1] + "}"
	})
	picture(t, c, `{"of":`+rows+`}`)
	onRows(c, rows, "", `{"op":"plot","params":{"of":"$a"}}`).Is("result.series.#", "6").Has("note", "no room for f6, f7, f8")
}

func TestNamesStayTextInEveryFormOfAPlot(t *testing.T) {
	const name = `</text><script>a&b`
	rows := timedRows(3, func(i int) string { return fmt.Sprintf(`{"%s\u001b[2J":%d}`, name, i%2) })
	answer := opstest.Connect(t, ops.Config{}).Catalog.Run(t.Context(), pipeline.Request{Arguments: []byte(`[{"op":"plot","params":{"of":` + rows + `}}]`)})
	forms := map[string]string{}
	for _, attachment := range answer.Attachments {
		forms[attachment.MIME] = string(attachment.Data)
	}
	var svg struct {
		Texts   []string `xml:"text"`
		Scripts []string `xml:"script"`
	}
	err := xml.Unmarshal([]byte(forms["image/svg+xml"]), &svg)
	if err != nil || svg.Scripts != nil || !slices.Contains(svg.Texts, name+"\ufffd[2J") || !slices.Contains(svg.Texts, "09:00:01.000") {
		t.Errorf("the SVG has %q (%v)", svg, err)
	}
	if text := forms["text/plain"]; !strings.Contains(text, name) || strings.Contains(text, "\x1b") {
		t.Errorf("the terminal gets %q", text)
	}
}

// svgTexts returns the labels of the plot with those params.
func svgTexts(t *testing.T, c *opstest.Client, params string) []string {
	t.Helper()
	answer := c.Catalog.Run(t.Context(), pipeline.Request{Arguments: []byte(`[{"op":"plot","params":` + params + `}]`)})
	var svg struct {
		Texts []string `xml:"text"`
	}
	for _, attachment := range answer.Attachments {
		if attachment.MIME == "image/svg+xml" && xml.Unmarshal(attachment.Data, &svg) == nil {
			return svg.Texts
		}
	}
	t.Fatalf("there is no SVG beside %.600s", answer.Text)
	return nil
}
