package mcpserve

import (
	"net/http"
	"net/http/httptest"
	"os"
	"testing"
)

func TestWithoutATokenOnlyTheServersOwnUserIsServed(t *testing.T) {
	for _, c := range []struct {
		name    string
		options HTTPOptions
		// otherUser has the server pass for another user's, since a test cannot become one.
		otherUser bool
		status    int
	}{
		{"its own user", HTTPOptions{}, false, http.StatusOK},
		{"another user", HTTPOptions{}, true, http.StatusForbidden},
		{"another user with the token", HTTPOptions{Token: "secret"}, true, http.StatusOK},
		{"another user of an open server", HTTPOptions{Open: true}, true, http.StatusOK},
	} {
		g := newGate(c.options)
		if c.otherUser && g.onlyUser == os.Geteuid() {
			g.onlyUser++
		}
		server := httptest.NewUnstartedServer(g.guard(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})))
		server.Config.ConnContext = withPeerUser
		server.Start()
		t.Cleanup(server.Close)
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, server.URL, nil)
		if err != nil {
			t.Fatal(err)
		}
		request.Header.Set("Authorization", "Bearer secret")
		response, err := server.Client().Do(request)
		if err != nil {
			t.Fatal(err)
		}
		_ = response.Body.Close()
		if response.StatusCode != c.status {
			t.Errorf("%s gets %s", c.name, response.Status)
		}
	}
}
