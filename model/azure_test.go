//go:build unix

package model_test

import (
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tranche/tranche/model"
	"github.com/tranche/tranche/model/openai"
)

// signedIn returns Azure with a token from the environment, and an az that prints "fresh" as its token, or fails.
func signedIn(t *testing.T, given string, azWorks bool) (rig, error) {
	folder, script := t.TempDir(), "#!/bin/sh\necho 'Please run az login' >&2; exit 1"
	if azWorks {
		script = fmt.Sprintf("#!/bin/sh\necho '{\"accessToken\":\"fresh\",\"expires_on\":%d}'", time.Now().Add(time.Hour).Unix())
	}
	if err := os.WriteFile(filepath.Join(folder, "az"), []byte(script), 0o700); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", folder)
	t.Setenv("AZURE_TOKEN_CREDENTIALS", "")
	t.Setenv("IDENTITY_ENDPOINT", "")
	t.Setenv("AZURE_OPENAI_ENDPOINT", "https://mine.openai.azure.com")
	t.Setenv("AZURE_OPENAI_AD_TOKEN", given)
	r := rig{T: t, subject: subjectNamed("azure"), fake: &fake{}}
	var err error
	r.adapter, err = openai.New(t.Context(), openai.Config{Provider: "azure", Model: "m", HTTPClient: r.fake.inProcess()})
	return r, err
}

func tokenFor(life time.Duration) string {
	encode := base64.RawURLEncoding.EncodeToString
	return encode([]byte(`{"alg":"RS256"}`)) + "." + encode(fmt.Appendf(nil, `{"exp":%d}`, time.Now().Add(life).Unix())) + ".c2ln"
}

func TestAzureKeepsItsTokenFresh(t *testing.T) {
	young, old := tokenFor(time.Hour), tokenFor(time.Minute)
	for _, c := range []struct {
		given   string
		azWorks bool
		want    string
	}{{"", true, "fresh"}, {young, true, young}, {old, true, "fresh"}, {old, false, old}} {
		if got := must(signedIn(t, c.given, c.azWorks))(t).sent(ask("hi")).Header.Get("Authorization"); got != "Bearer "+c.want {
			t.Errorf("%+v sent %s", c, got)
		}
	}
	if _, err := signedIn(t, "", false); err == nil || !strings.Contains(err.Error(), "AZURE_OPENAI_API_KEY") || !strings.Contains(err.Error(), "`az login`") {
		t.Errorf("with no sign-in: %v", err)
	}
}

func TestAzureReplacesARefusedTokenOnce(t *testing.T) {
	r := must(signedIn(t, "opaque", true))(t)
	if r.learns(ask("hi"), reply{status: 401}); r.sent(ask("hi")).Header.Get("Authorization") != "Bearer fresh" {
		t.Error("the token was not replaced")
	}
	if fault := must(signedIn(t, "opaque", false))(t).refused(reply{status: 401}); fault.Fault != model.Unauthorized {
		t.Errorf("got %+v", fault)
	}
}
