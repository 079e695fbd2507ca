//go:build linux

package e2e

import (
	"fmt"
	"net/http"
	"os"
	"testing"
)

func TestTheModelComesFromFlagThenJobThenVariableThenConfiguration(t *testing.T) {
	u := begin(t)
	u.table(1)
	asked := func(want string, more ...string) {
		u.Helper()
		u.run(0, append([]string{"run", "rows.csv", "-p", "{text}"}, more...)...)
		u.provider.last().has(fields{"model": want})
	}
	asked("small")
	u.write("tranche.yaml", "model: strong\ncolour: blue\n")
	asked("large")
	u.run(0, "list").says("warning", "colour")
	u.setenv("TRANCHE_MODEL=openai/variable")
	asked("variable")
	u.write("job.yaml", "model: openai/job\n")
	asked("job", "-f", "job.yaml")
	asked("vendor/flag", "-f", "job.yaml", "-m", "openai/vendor/flag")
}

func TestAKeyGoesOnlyWhereItBelongsAndIsNeverKept(t *testing.T) {
	u := begin(t)
	u.configure(fmt.Sprintf("  keyless: {provider: openai, model: m, base_url: %q}\n", u.provider.url))
	u.table(1)
	var written string
	for model, key := range map[string]string{"openai/vendor": vendorKey, "fake": profileKey, "keyless": ""} {
		run := u.run(0, "run", "rows.csv", "-p", "{text}", "-m", model)
		equal(u, "the key of "+model, u.provider.last().Key, key)
		written += run.stdout.String() + run.stderr.String()
	}
	lacks(u, written+u.storeBytes(), vendorKey, profileKey)
}

func TestAKeyNeverFollowsARedirect(t *testing.T) {
	u := begin(t)
	elsewhere := newProvider(t)
	u.table(1)
	u.provider.spoil(reply{Status: 307, Header: http.Header{"Location": {elsewhere.url + "/chat/completions"}}})
	u.json(3, label()...).has(fields{"pause_reason.code": "bad_request", "counts.failed": 0})
	equal(u, "requests elsewhere", len(elsewhere.requests()), 0)
}

func TestAMissingKeyIsNamedBeforeAnyCall(t *testing.T) {
	u := begin(t)
	u.table(1)
	u.setenv("FAKE_KEY=")
	u.run(2, label()...).says("FAKE_KEY")
	for provider, variable := range map[string]string{"anthropic": "ANTHROPIC_API_KEY", "gemini": "GEMINI_API_KEY", "azure": "AZURE_OPENAI_API_KEY"} {
		u.configure(fmt.Sprintf("  named: {provider: %s, model: m, base_url: %q, api_key_env: %s}\n", provider, u.provider.origin, variable))
		u.run(2, label("-m", "named")...).says(variable)
	}
	u.json(0, "list").has(fields{"#": 0})
	u.create(1, "") // Checking and storing a job need no key.
	u.run(2, "start", "b", "--wait").says("FAKE_KEY")
	u.show().has(fields{"state": "ready"})
	u.sent(0)
}

func TestModelsListsPricesAndKeysButNoKeysValue(t *testing.T) {
	u := begin(t)
	u.configure("  mystery: {provider: openai, model: unlisted}\n")
	u.json(0, "models").has(fields{
		`#(name=="fake").price.output`: 5, `#(name=="fake").key_found`: true, `#(name=="mystery").price`: nil,
		`#(provider=="anthropic").api_key_env`: "ANTHROPIC_API_KEY", `#(provider=="anthropic").key_found`: false,
	})
	lacks(u, u.run(0, "models").prints("OPENAI_API_KEY", "found", "not set", "unknown").stdout.String(), vendorKey, profileKey)
	lacks(u, u.run(0, "models", "gemini").prints("gemini/").stdout.String(), "anthropic/")
	u.absent(".tranche")
}

func TestAFoundConfigurationNeedsTrustForItsPowers(t *testing.T) {
	t.Parallel()
	for name, content := range map[string]string{
		"remote address": "profiles: {far: {provider: openai, model: m, base_url: 'https://models.invalid/v1'}}",
		"remote server":  "mcp_servers: {far: {url: 'https://tools.invalid/mcp'}}",
		"command":        "tools: {hello: {description: Greets., command: [echo, hello]}}",
		"server command": "mcp_servers: {near: {command: [cat]}}",
	} {
		t.Run(name, func(t *testing.T) {
			u := begin(t)
			u.table(1)
			u.write("tranche.yaml", content)
			u.run(2, label()...).says("tranche trust")
			u.sent(0)
			u.run(0, label("--config", "tranche.yaml", "-m", "demo", "--batch-id", "named")...)
			before := u.glob("*")
			u.run(0, "trust")
			equal(u, "the folder after trust", u.glob("*"), before)
			u.run(0, label()...)

			u.must(os.Rename(u.dir, u.dir+"-clone"))
			u.write("tranche.yaml", content+"\n# edited\n")
			u.run(2, "list").says("tranche trust")
			u.dir += "-clone"
			u.run(2, "list").says("tranche trust")
		})
	}
}

func TestALoopbackAddressNeedsNoTrust(t *testing.T) {
	u := begin(t)
	u.table(1)
	u.write("tranche.yaml", fmt.Sprintf("model: near\nprofiles: {near: {provider: openai, model: m, base_url: %q}}", u.provider.url))
	u.run(0, label()...)
	u.provider.last().has(fields{"model": "m"})
}
