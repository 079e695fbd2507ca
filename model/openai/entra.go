package openai

import (
	"context"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"github.com/golang-jwt/jwt/v5"

	"github.com/tranche/tranche/internal/provider/preset"
)

const (
	tokenVariable = "AZURE_OPENAI_AD_TOKEN"
	// renewBefore is how long before its end a token is replaced, and askEvery how often that is tried.
	renewBefore, askEvery = 4 * time.Minute, 30 * time.Second
)

// entra keeps a token of Microsoft Entra, which lasts about an hour, fresh.
type entra struct {
	credential func() (azcore.TokenCredential, error)
	scope      string

	mutex   sync.Mutex
	current string
	// expires is zero when the token does not say.
	expires, asked time.Time
	// failure is the outcome of asking last.
	failure error
}

// newEntra starts with a token that the user gave, which may be "".
func newEntra(given string, base *url.URL, client *http.Client) *entra {
	e := &entra{current: given, scope: "https://cognitiveservices.azure.com/.default"}
	if host := base.Hostname(); strings.HasSuffix(host, ".azure.us") || strings.HasSuffix(host, ".azure.cn") {
		e.scope = "https://cognitiveservices.azure." + host[len(host)-2:] + "/.default"
	}
	var claims jwt.RegisteredClaims
	if _, _, err := jwt.NewParser().ParseUnverified(given, &claims); err == nil && claims.ExpiresAt != nil {
		e.expires = claims.ExpiresAt.Time
	}
	e.credential = sync.OnceValues(func() (azcore.TokenCredential, error) { return findCredential(client) })
	return e
}

// findCredential goes by Azure's own variables. It looks for a managed identity only where they point to one.
func findCredential(client *http.Client) (azcore.TokenCredential, error) {
	var options azcore.ClientOptions
	if client != nil {
		options.Transport = client
	}
	if chosen, _ := preset.Env("AZURE_TOKEN_CREDENTIALS", "IDENTITY_ENDPOINT", "AZURE_FEDERATED_TOKEN_FILE"); chosen != "" {
		return azidentity.NewDefaultAzureCredential(&azidentity.DefaultAzureCredentialOptions{ClientOptions: options})
	}
	if principal, err := azidentity.NewEnvironmentCredential(&azidentity.EnvironmentCredentialOptions{ClientOptions: options}); err == nil {
		return principal, nil
	}
	return azidentity.NewAzureCLICredential(nil)
}

// token returns the token to send. One that cannot be replaced is used until the server refuses it.
func (e *entra) token(ctx context.Context) (string, error) {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	if e.current == "" || !e.expires.IsZero() && time.Until(e.expires) < renewBefore && time.Since(e.asked) > askEvery {
		e.ask(ctx)
	}
	if e.current == "" {
		return "", e.failure
	}
	return e.current, nil
}

// renew reports whether there is another token than one that the server refused.
func (e *entra) renew(ctx context.Context, refused string) bool {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	// A token that was refused as soon as it was issued lacks a right, and so would the next.
	if e.current == refused && (time.Since(e.asked) > askEvery || !e.expires.IsZero() && time.Until(e.expires) < renewBefore && e.failure == nil) {
		e.ask(ctx)
	}
	return e.current != refused
}

func (e *entra) ask(ctx context.Context) {
	credential, err := e.credential()
	if err == nil {
		var token azcore.AccessToken
		if token, err = credential.GetToken(ctx, policy.TokenRequestOptions{Scopes: []string{e.scope}}); err == nil {
			e.current, e.expires = token.Token, token.ExpiresOn
		}
	}
	if e.failure = err; ctx.Err() == nil {
		e.asked = time.Now()
	}
}
