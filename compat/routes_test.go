package compat

import (
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"os/exec"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/tranche/tranche/internal/testenv"
)

func TestTheAPIKeepsItsRoutes(t *testing.T) {
	folder := t.TempDir()
	serve := exec.CommandContext(t.Context(), testenv.Binary(t), "serve", "--addr", "127.0.0.1:0", "--json")
	serve.Dir, serve.Env = folder, []string{"HOME=" + folder, "AppData=" + folder, "TRANCHE_TOKEN=a-token-for-this-test-alone"}
	said, err := serve.StdoutPipe()
	if err == nil {
		err = serve.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = serve.Wait() }) // The test's end kills it.
	var announced struct{ URL string }
	if err := json.NewDecoder(said).Decode(&announced); err != nil {
		t.Fatal(err)
	}
	address, _ := url.JoinPath(announced.URL, "api/v1/openapi.json")
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, address, nil)
	if err != nil {
		t.Fatal(err)
	}
	request.Header.Set("Authorization", "Bearer a-token-for-this-test-alone")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	described, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		t.Fatal(response.Status, err)
	}

	var routes []string
	for path, methods := range gjson.GetBytes(described, "paths").ForEach {
		for method, operation := range methods.ForEach {
			route := strings.ToUpper(method.Str) + " " + path.Str
			routes = append(routes, route)
			for _, name := range operation.Get(`parameters.#(in=="query")#.name`).Array() {
				routes = append(routes, route+" ?"+name.Str)
			}
		}
	}
	for name, schema := range gjson.GetBytes(described, "components.schemas").ForEach {
		for property := range schema.Get("properties").ForEach {
			routes = append(routes, "schema "+name.Str+"."+property.Str)
		}
	}
	keeps(t, "routes.txt", routes)
}
