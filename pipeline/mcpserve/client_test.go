package mcpserve

import (
	"context"
	"encoding/json"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/mark3labs/mcp-go/client"
	"github.com/mark3labs/mcp-go/client/transport"
	"github.com/mark3labs/mcp-go/mcp"
	"github.com/tidwall/gjson"

	"aimpipe/pipeline"
)

// connected is mcp-go's own client, with a toy on the other side.
type connected struct {
	*client.Client
	toy   *toy
	hello *mcp.InitializeResult
	stdio bool
	root  string
}

func (c *connected) ListRoots(context.Context, mcp.ListRootsRequest) (*mcp.ListRootsResult, error) {
	return &mcp.ListRootsResult{Roots: []mcp.Root{{URI: fileURI(c.root)}}}, nil
}

func (c *connected) call(t *testing.T, name, arguments string, meta *mcp.Meta) (*mcp.CallToolResult, string) {
	t.Helper()
	result, err := c.CallTool(t.Context(), mcp.CallToolRequest{Params: mcp.CallToolParams{Name: name, Arguments: json.RawMessage(arguments), Meta: meta}})
	if err != nil || len(result.Content) != 1 || result.StructuredContent != nil {
		t.Fatalf("%s gave %+v, %v", name, result, err)
	}
	return result, result.Content[0].(mcp.TextContent).Text
}

func (c *connected) read(t *testing.T, uri string) (string, error) {
	result, err := c.ReadResource(t.Context(), mcp.ReadResourceRequest{Params: mcp.ReadResourceParams{URI: uri}})
	if err != nil {
		return "", err
	}
	content := result.Contents[0].(mcp.TextResourceContents)
	equal(t, "the content's address", content.URI, uri)
	return content.Text, nil
}

// inEveryRevision runs a test with a client of each revision, on each transport.
func inEveryRevision(t *testing.T, test func(t *testing.T, c *connected)) {
	t.Parallel()
	for _, revision := range mcp.ValidProtocolVersions {
		for _, way := range []string{"stdio", "http"} {
			t.Run(revision+"/"+way, func(t *testing.T) {
				t.Parallel()
				synctest.Test(t, func(t *testing.T) {
					c := &connected{toy: newToy(""), stdio: way == "stdio", root: filepath.Join(t.TempDir(), "my project")}
					var link transport.Interface
					if c.stdio {
						p := pipe(t, c.toy.Server)
						link = transport.NewIO(p.out, p.in, nil)
					} else {
						w := listen(t, c.toy.Server, HTTPOptions{Token: "secret"})
						link = must(transport.NewStreamableHTTP(w.url+"/mcp", transport.WithHTTPBasicClient(w.client),
							transport.WithHTTPHeaders(map[string]string{"Authorization": "Bearer secret"})))
					}
					c.Client = client.NewClient(link, client.WithProtocolVersion(revision), client.WithRootsHandler(c), client.WithDiscoverTimeout(longestWait))
					defer c.Close()
					if err := c.Start(t.Context()); err != nil {
						t.Fatal(err)
					}
					c.hello = must(c.Initialize(t.Context(), mcp.InitializeRequest{Params: mcp.InitializeParams{
						ProtocolVersion: revision, ClientInfo: mcp.Implementation{Name: "test", Version: "1"}}}))
					equal(t, "the revision", c.hello.ProtocolVersion, revision)
					test(t, c)
				})
			})
		}
	}
}

func TestAnOpLearnsTheClientsNameInEveryRevision(t *testing.T) {
	inEveryRevision(t, func(t *testing.T, c *connected) {
		_, text := c.call(t, "client", `{}`, nil)
		equal(t, "the name", text, `"test"`)
	})
}

func TestToolsInEveryRevision(t *testing.T) {
	inEveryRevision(t, func(t *testing.T, c *connected) {
		equal(t, "the server", c.hello.ServerInfo.Name+" "+c.hello.ServerInfo.Version, "toy 1.2.3")
		equal(t, "the capabilities", marshal(c.hello.Capabilities), `{"prompts":{},"resources":{},"tools":{}}`)
		tools := must(c.ListTools(t.Context(), mcp.ListToolsRequest{})).Tools
		equal(t, "the tools", gjson.Get(marshal(tools), "#.name").Raw, `["look","change"]`)

		result, text := c.call(t, "look", `{"steps":[{"op":"noted"},{"op":"echo","params":{"value":"$prev"}}]}`, nil)
		equal(t, "a chained result", gjson.Get(text, "steps.1.result").Raw, "7")
		equal(t, "isError", result.IsError, false)
		result, text = c.call(t, "look", `{"steps":[{"op":"bump"}]}`, nil)
		equal(t, "a write through look", gjson.Get(text, "error.code").Str, "not_allowed")
		equal(t, "isError", result.IsError, true)

		result, text = c.call(t, "noted", `{}`, nil)
		equal(t, "a classic result", text, "7")
		equal(t, "its notes", marshal(result.Meta.AdditionalFields[notesKey]), `["mind this"]`)

		_, text = c.call(t, "who", `{}`, nil)
		want := c.GetSessionId()
		if c.stdio {
			want = "stdio"
		}
		equal(t, "the caller", gjson.Get(text, "id").Str, want)
		equal(t, "being anonymous", want == "", !c.stdio && mcp.IsModernProtocol(c.hello.ProtocolVersion))
		equal(t, "remote", gjson.Get(text, "remote").Bool(), true)
		equal(t, "the seconds that the call had", gjson.Get(text, "left").Num, 49)
	})
}

func TestResourcesInEveryRevision(t *testing.T) {
	inEveryRevision(t, func(t *testing.T, c *connected) {
		templates := must(c.ListResourceTemplates(t.Context(), mcp.ListResourceTemplatesRequest{})).ResourceTemplates
		equal(t, "the templates", gjson.Get(marshal(templates), "#.uriTemplate").Raw, `["toy://path/{+path}"]`)
		listed := must(c.ListResources(t.Context(), mcp.ListResourcesRequest{})).Resources
		if len(listed) != 2+len(toyPaths) {
			t.Fatalf("listed %v", listed)
		}
		for i, path := range toyPaths {
			equal(t, "a listed address", must(c.read(t, listed[2+i].URI)), path)
			equal(t, "an address written by hand", must(c.read(t, "toy://path/"+strings.ReplaceAll(path, "%", "%25"))), path)
		}
		_, err := c.read(t, "toy://down")
		contains(t, err.Error(), "it is down; start it")
	})
}

func TestPromptsFollowTheirSource(t *testing.T) {
	inEveryRevision(t, func(t *testing.T, c *connected) {
		get := func(name string) (*mcp.GetPromptResult, error) {
			return c.GetPrompt(t.Context(), mcp.GetPromptRequest{Params: mcp.GetPromptParams{Name: name}})
		}
		equal(t, "the prompt", marshal(must(get("start")).Messages), `[{"role":"user","content":{"type":"text","text":"Hello"}}]`)
		c.toy.prompt.Store(&pipeline.Prompt{Name: "starts", Description: "New", Text: "Hi"})
		equal(t, "the list", marshal(must(c.ListPrompts(t.Context(), mcp.ListPromptsRequest{})).Prompts), `[{"name":"starts","description":"New"}]`)
		equal(t, "the new prompt", must(get("starts")).Description, "New")
		_, err := get("start")
		contains(t, err.Error(), `there is no prompt "start"; did you mean "starts"?`)
	})
}

func TestRootsComeOnlyOverStdioAndRepeatNoWrite(t *testing.T) {
	inEveryRevision(t, func(t *testing.T, c *connected) {
		want := ""
		if c.stdio {
			want = c.root
		}
		_, text := c.call(t, "change", `{"steps":[{"op":"bump"},{"op":"roots"}],"continueOnError":true}`, nil)
		equal(t, "the roots", gjson.Get(text, "steps.1.result").Raw, marshal(want))
		equal(t, "the writes", c.toy.writes.Load(), 1)
		equal(t, "a resource's roots", must(c.read(t, "toy://roots")), want)
	})
}

func TestProgressInEveryRevision(t *testing.T) {
	inEveryRevision(t, func(t *testing.T, c *connected) {
		var mu sync.Mutex
		var heard []gjson.Result
		c.OnNotification(func(n mcp.JSONRPCNotification) {
			mu.Lock()
			defer mu.Unlock()
			if heard = append(heard, gjson.Parse(marshal(n.Params))); len(heard) == 3 {
				close(c.toy.release)
			}
		})
		_, text := c.call(t, "hold", `{}`, &mcp.Meta{ProgressToken: "p"})
		equal(t, "the result", text, "true")
		mu.Lock()
		defer mu.Unlock()
		last := int64(0)
		for _, n := range heard {
			now := n.Get("progress").Int()
			if now < last+progressGap.Milliseconds() || n.Get("total").Int() < now || n.Get("progressToken").Str != "p" {
				t.Errorf("after %d came %s", last, n.Raw)
			}
			equal(t, "the message", n.Get("message").Str, "hold: 1.0 of 2.0 s")
			last = now
		}
	})
}
