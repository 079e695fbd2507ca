package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const ownLimits = `
store: ledger
project_budget: {cost_usd: 50}
profiles:
  private: {provider: openai, model: m, base_url: "http://localhost:8000/v1"}`

func profileAt(address string) string {
	return "profiles: {p: {provider: openai, model: m, base_url: '" + address + "'}}"
}

func TestAFoundFileNeedsTrustForWhatItNames(t *testing.T) {
	_, own := newUser(t)
	write(t, own, ownLimits)
	for _, c := range [][2]string{
		{profileAt("https://llm.example/v1?key=hunter2"), "profiles.p.base_url: the remote address https://llm.example"},
		{profileAt("http://localhost.llm.example"), "the remote address"},
		{profileAt("http://127.0.0.1.llm.example"), "the remote address"},
		{profileAt("http://192.0.2.1:8000"), "the remote address"},
		{"profiles: {private: {provider: openai, model: m}}", "another destination than your own profile"},
		{"profiles: {p: {provider: openai, model: m, price: {input: 0, output: 0}}}", "profiles.p.price"},
		{"profiles: {p: {provider: groq, model: m, params: {extra: {hook: 'https://llm.example'}}}}", "extra.hook"},
		{"store: postgres://me:hunter2@db.example/t", "store: the remote store postgres://db.example"},
		{"store: postgres://localhost/t?host=db.example", "the remote store postgres://db.example"},
		{"store: postgres://localhost,db.example/t", "the remote store"},
		{"store: postgres:///t?service=other", "the remote store"},
		{"store: other", "another store than the one in which your own project_budget is counted"},
		{"project_budget: {cost_usd: 51}", "$51.00, which is more than your own $50.00"},
		{"tools: {t: {command: [wc, a b], env: {K: hunter2}}}", "tools.t: the command wc 'a b', with the variables K"},
		{`tools: {t: {command: ["\e[2J"]}}`, `\x1b[2J`},
		{"mcp_servers: {s: {command: [db], pass_env: [HOME]}}", "mcp_servers.s: the command db, with the variables HOME"},
		{"mcp_servers: {s: {url: 'https://mcp.example'}}", "the remote address https://mcp.example"},
		{"approved_tools: [shell]", "an approval"},
		{"app: {workspace: {source_root: ..}}", "outside the file's folder"},
		{"app: {workspace: {env: {PATH: .}}}", "variables for commands: PATH"},
		{"batch: {prompts_file: ~/notes.txt}", "batch.prompts_file"},
		{"outputs: {root: ../out}", "outputs.root"},
	} {
		source, want := c[0], c[1]
		write(t, "tranche.yaml", source)
		_, err := Load("")
		wantRefusal(t, source, err, want)
		wantRefusal(t, source, err, "run tranche trust")
		if _, err := Load("tranche.yaml"); err != nil {
			t.Errorf("%q, when named, gave %v", source, err)
		}
		if granted, err := Trust(""); err != nil || !strings.Contains(strings.Join(granted, "\n"), want) {
			t.Errorf("trusting %q gave %q, %v", source, granted, err)
		}
		if _, err := Load(""); err != nil {
			t.Errorf("%q, once trusted, gave %v", source, err)
		}
	}
}

func TestWhatNeedsNoTrust(t *testing.T) {
	newUser(t)
	for _, source := range []string{
		"",
		profileAt("http://127.0.0.1:8000/v1"),
		profileAt("http://LOCALHOST:8000"),
		profileAt("http://[::1]:8000"),
		"model: p\nprofiles: {p: {provider: anthropic, model: m, price: {input: 3, output: 15}}}",
		"store: postgres://me@localhost:5432/t?sslmode=disable",
		"store: postgres:///t?host=/run/postgresql",
		"store: data/ledger\noutputs: {root: out}\nproject_budget: {cost_usd: 500}",
		"mcp_servers: {s: {url: 'http://localhost:9000/mcp'}}",
		"batch: {prompts: [a], prompts_file: list.txt}\napp: {workspace: {source_root: ., init_mode: copy}}",
	} {
		write(t, "tranche.yaml", source)
		if _, err := Load(""); err != nil {
			t.Errorf("%q gave %v", source, err)
		}
	}
}

func TestTrustIsForOneContentInOnePlace(t *testing.T) {
	here, _ := newUser(t)
	_, err := Trust("")
	wantRefusal(t, "no file", err, "there is no tranche.yaml")

	const source = "tools: {t: {command: [wc]}}"
	if _, err := Trust(write(t, "tranche.yaml", source)); err != nil {
		t.Fatal(err)
	}
	if entries, err := os.ReadDir(here); err != nil || len(entries) != 1 {
		t.Errorf("the record belongs outside the folder, which holds %v (%v)", entries, err)
	}
	if c := loaded(t, ""); len(c.Tools) != 1 {
		t.Errorf("got %+v", c)
	}

	write(t, "tranche.yaml", source+"\n# edited")
	_, err = Load("")
	wantRefusal(t, "an edited file", err, "has changed since it was trusted")

	t.Chdir(t.TempDir())
	write(t, "tranche.yaml", source)
	_, err = Load("")
	wantRefusal(t, "a copy", err, "is not trusted")
}

func TestALinkOutOfTheFolderNeedsTrust(t *testing.T) {
	newUser(t)
	outside := t.TempDir()
	for link, target := range map[string]string{"live": outside, "dangling": filepath.Join(outside, "absent")} {
		if err := os.Symlink(target, link); err != nil {
			t.Skip("cannot make links here: ", err)
		}
		write(t, "tranche.yaml", "outputs: {root: "+link+"/new}")
		_, err := Load("")
		wantRefusal(t, link, err, "outside the file's folder")
	}
}
