package web

import (
	"bytes"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

const asForm = "application/x-www-form-urlencoded"

func TestOnlyHealthSignInAndStaticFilesAreOpen(t *testing.T) {
	t.Parallel()
	mounted := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "mounted") })
	s := newSite(t, "", Options{Mounts: map[string]http.Handler{"/v1/": mounted, "GET /metrics": mounted}})
	routes := []string{"GET /metrics", "GET /v1/files", "GET /no/such/page", "GET /static/../batches", "GET /static/%2e%2e/batches", "GET /healthz/"}
	for _, p := range s.server.pages() {
		routes = append(routes, strings.TrimSuffix(p.pattern, "{$}"))
	}
	for _, e := range s.server.endpoints() {
		routes = append(routes, e.method+" "+apiRoot+e.path)
	}
	for _, route := range routes {
		method, path, _ := strings.Cut(pathParameter.ReplaceAllString(route, "x"), " ")
		for _, credential := range []string{"", "Bearer ", "Bearer wrong", "Basic " + testToken} {
			if path != "/signin" {
				want(t, route+" with "+credential, s.send(method, path, "", "Authorization", credential).status, http.StatusUnauthorized)
			}
		}
	}
	for _, path := range []string{"/healthz", "/signin", "/static/base.css", "/static/app.js"} {
		want(t, path, s.send("GET", path, "", "Authorization", "").status, http.StatusOK)
	}
	want(t, "a token in the address", s.send("GET", apiRoot+"/batches?token="+testToken, "", "Authorization", "").status, http.StatusUnauthorized)
	want(t, "OpenAI's shape", s.send("GET", "/v1/files", "", "Authorization", "").get("error.[type,code]").Raw, `["invalid_request_error","invalid_api_key"]`)
	want(t, "a mount with the token", s.send("GET", "/v1/files", "").body, "mounted")
	wantText(t, s.send("GET", "/batches", "").header.Get("Content-Security-Policy"), "default-src 'none'", "script-src 'self';", "frame-ancestors 'none'")
}

func TestForeignHostsAndCrossSiteWritesAreRefused(t *testing.T) {
	t.Parallel()
	s := newSite(t, "", Options{Hosts: []string{"Batches.example:8443"}})
	for host, status := range map[string]int{
		"localhost:1": 200, "LOCALHOST.": 200, "[::1]:80": 200, "batches.example": 200, "other.example": 403, "localhost.example": 403, "127.0.0.1.example:80": 403,
	} {
		want(t, host, s.send("GET", apiRoot+"/batches", "", "Host", host).status, status)
		want(t, host+" on an open path", s.send("GET", "/healthz", "", "Host", host).status, status)
	}
	s.create("b", s.upload("t.csv", tickets(1)), "small")
	for _, header := range [][]string{{"Origin", "https://other.example"}, {"Origin", "null"}, {"Sec-Fetch-Site", "cross-site"}, {"Sec-Fetch-Site", "same-site"}} {
		wantFailure(t, s.send("POST", apiRoot+"/batches/b/cancel", "", header...), 403, "forbidden")
		want(t, "a page's write", s.send("POST", "/batches/b/cancel", "", header...).status, 403)
	}
	want(t, "the revision", s.api("GET", "/batches/b", "").get("revision").Int(), 1)
	want(t, "a write from the site itself", s.send("POST", apiRoot+"/batches/b/cancel", "", "Origin", s.URL).status, 200)
}

func TestSessions(t *testing.T) {
	t.Parallel()
	s := newSite(t, "", Options{})
	signIn := func(next string) reply {
		return s.send("POST", "/signin", url.Values{"token": {testToken}, "next": {next}}.Encode(), "Authorization", "", "Content-Type", asForm)
	}
	for next, location := range map[string]string{
		"/batches/b/items?state=failed": "/batches/b/items?state=failed", "https://other.example/": "/", "//other.example": "/", "///other.example": "/", `/\other.example`: "/", "/\t/other.example": "/",
	} {
		want(t, "after signing in for "+next, signIn(next).header.Get("Location"), location)
	}
	wantText(t, s.send("GET", "/datasets?cursor=3", "", "Authorization", "").body, `name="next" value="/datasets?cursor=3"`)
	cookie, err := http.ParseSetCookie(signIn("").header.Get("Set-Cookie"))
	if err != nil || !cookie.HttpOnly || cookie.SameSite != http.SameSiteLaxMode || strings.Contains(cookie.Value, testToken) {
		t.Fatal(cookie, err)
	}
	for value, status := range map[string]int{cookie.Value: 200, "9" + cookie.Value: 401, s.server.session(time.Now().Unix() - 1): 401, testToken: 401} {
		want(t, "with the cookie "+value, s.send("GET", "/batches", "", "Authorization", "", "Cookie", cookie.Name+"="+value).status, status)
	}
	wrong := s.send("GET", "/signin?token=wrong", "", "Authorization", "")
	want(t, "a wrong token", fmt.Sprint(wrong.status, wrong.header["Set-Cookie"]), "401 []")
	wantText(t, s.send("POST", "/signout", "").header.Get("Set-Cookie"), cookie.Name+"=;", "Max-Age=0")
}

func TestAJobNamesOnlyWhatTheOperatorAllows(t *testing.T) {
	t.Parallel()
	const ask = "prompt_template: '{text}'\n"
	strict, lax := newSite(t, "", Options{}), newSite(t, "", Options{Allow: Allowances{true, true, true, true}})
	commandsOnly, pathsOnly := newSite(t, "", Options{Allow: Allowances{Commands: true}}), newSite(t, "", Options{Allow: Allowances{Paths: true}})
	for _, s := range []*site{strict, lax} {
		if err := os.WriteFile(filepath.Join(s.folder, "own.csv"), []byte("text\nkept {text}\n"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for _, c := range []struct {
		site       *site
		job, named string
	}{
		{strict, ask + "dataset: own.csv", "--allow-paths"},
		{strict, ask + "dataset: {source: .}", "--allow-paths"},
		{strict, ask + "workspace: {dir: .}", "--allow-paths"},
		{strict, ask + "repo: {dir: .}", "--allow-paths"},
		{strict, ask + "attachments: text", "--allow-paths"},
		{strict, "steps: [{name: a, prompt_template: x, attachments: [text]}]", "--allow-paths"},
		{strict, "prompt_template: '@own.csv'", "@FILE"},
		{strict, ask + "system_prompt: '@own.csv'", "@FILE"},
		{strict, ask + "cached_prompts: ['@own.csv']", "@FILE"},
		{strict, ask + "output_schema: '@own.csv'", "@FILE"},
		{strict, "steps: [{name: a, run: 'true'}]", "--allow-commands"},
		{strict, "steps: [{name: a, check: 'true'}]\non_failure: [{name: b, run: 'true'}]", "--allow-commands"},
		{strict, ask + "allowed_tools: [shell]", "--allow-commands"},
		{strict, ask + "allowed_tools: [lint]", "--allow-commands"},
		{strict, "steps: [{name: a, prompt_template: x, allowed_tools: [search.find]}]", "--allow-commands"},
		{pathsOnly, ask + "workspace: {dir: ., env: {A: b}}", "--allow-commands"},
		{pathsOnly, ask + "repo: {dir: ., worktree_envs: [{A: b}]}", "--allow-commands"},
		{commandsOnly, ask + "allowed_tools: [lint]\napproved_tools: [lint]", "--allow-approvals"},
	} {
		source := "model: small\n" + c.job
		if !strings.Contains(c.job, "dataset:") {
			source += "\ndataset_version_id: " + c.site.upload("t.csv", tickets(1))
		}
		for _, r := range []reply{
			c.site.send("POST", apiRoot+"/preflight", source), c.site.send("POST", apiRoot+"/batches", source),
			c.site.enter(url.Values{"mode": {"file"}, "source": {source}}, "start"),
		} {
			if r.status/100 != 4 && !strings.Contains(r.body, "That did not work") || !strings.Contains(r.body, c.named) || strings.Contains(r.body, "kept {text}") {
				t.Errorf("%s: got %d %.300s", c.job, r.status, r.body)
			}
		}
		want(t, "batches after "+c.job, c.site.api("GET", "/batches", "").body, "[]\n")
	}
	p := lax.api("POST", "/preflight", "model: small\ndataset: own.csv\nsteps: [{name: a, run: 'true'}, {name: b, prompt_template: '@own.csv', allowed_tools: [lint], approved_tools: [lint]}]")
	want(t, "what is allowed", p.get("[rows,permissions.commands.0.run,permissions.tools.0.approved]").Raw, `[1,"true",true]`)
}

func TestArtifactsDownloadAndAreOnlyTheItemsOwn(t *testing.T) {
	t.Parallel()
	s := newSite(t, "", Options{})
	s.create("b", s.upload("t.csv", tickets(2)), "agent", "output_schema", nil, "allowed_tools", []string{"save_output"})
	s.run("b", "")
	files := apiRoot + "/batches/b/items/" + s.api("GET", "/batches/b/items", "").get("0.item_key").Str + "/artifacts/"
	report := files + "agent_outputs/a%20report%20%231.html"
	wantText(t, s.send("GET", "/batches/b/items/1", "").body, `href="`+report+`"`)
	r := s.send("GET", report, "")
	want(t, "the content", r.body, hostile)
	want(t, "the headers", r.header.Get("Content-Type")+" "+r.header.Get("Content-Disposition"), `application/octet-stream attachment; filename="a report #1.html"`)
	for _, name := range []string{"..%2Frun_002%2Fagent_outputs%2Fanswer.md", "..%2F.gitignore", "agent_outputs"} {
		wantFailure(t, s.send("GET", files+name, ""), 404, "not_found")
	}
}

func TestLogsHoldNoRowTextAndNoToken(t *testing.T) {
	t.Parallel()
	var log bytes.Buffer
	s := newSite(t, "", Options{Log: slog.New(slog.NewJSONHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))})
	s.send("GET", "/signin?token="+testToken, "")
	s.send("POST", apiRoot+"/datasets?name=private.csv", "a,b\nprivate,1,2\n")
	s.send("GET", "/batches/private/items?search=private", "")
	s.Close()
	wantText(t, log.String(), `"route":"POST /api/v1/datasets","status":400`, `"route":"GET /batches/{id}/items","status":404`)
	want(t, "the log tells too much", strings.Contains(log.String(), "private") || strings.Contains(log.String(), testToken), false)
}
