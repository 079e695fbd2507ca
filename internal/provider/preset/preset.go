// Package preset knows each provider's address and environment variables, and
// so decides where calls go and which key goes with them.
package preset

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"regexp"
	"strings"
	"unicode"
)

// Format is a family of wire formats, which one adapter speaks.
type Format int

// The formats.
const (
	OpenAI Format = iota + 1
	Anthropic
	Gemini
	Bedrock
	Decisions
)

// Provider is what is usual for one vendor.
type Provider struct {
	Name   string
	Format Format
	// BaseURL is empty where it depends on the account or the region.
	BaseURL string
	// BaseURLVariables and KeyVariables are in order of precedence.
	BaseURLVariables, KeyVariables []string
	// KeyOptional is set where calls can be made without a key.
	KeyOptional bool
	// host is a pattern for the vendor's own hosts.
	host string
}

// All returns every provider.
func All() []Provider {
	list := strings.Fields
	return []Provider{
		{"openai", OpenAI, "https://api.openai.com/v1", list("OPENAI_BASE_URL"), list("OPENAI_API_KEY"), false, `(\w+\.)?api\.openai\.com`},
		{"azure", OpenAI, "", list("AZURE_OPENAI_ENDPOINT"), list("AZURE_OPENAI_API_KEY AZURE_OPENAI_AD_TOKEN"), false,
			`.+\.(openai|cognitiveservices|services\.ai)\.azure\.com|.+\.api\.cognitive\.microsoft\.com`},
		{"anthropic", Anthropic, "https://api.anthropic.com", list("ANTHROPIC_BASE_URL"), list("ANTHROPIC_API_KEY ANTHROPIC_AUTH_TOKEN"), false, `api\.anthropic\.com`},
		{"gemini", Gemini, "https://generativelanguage.googleapis.com", list("GOOGLE_GEMINI_BASE_URL"), list("GOOGLE_API_KEY GEMINI_API_KEY"), false,
			`generativelanguage\.googleapis\.com`},
		{"vertex", Gemini, "", list("GOOGLE_VERTEX_BASE_URL"), nil, true, `([\w-]+-)?aiplatform(\.\w+\.rep)?\.googleapis\.com`},
		{"bedrock", Bedrock, "", list("AWS_ENDPOINT_URL_BEDROCK_RUNTIME AWS_ENDPOINT_URL"), list("AWS_BEARER_TOKEN_BEDROCK"), true,
			`(.+\.)?bedrock-runtime(-fips)?(\.[\w-]+)?(\.vpce)?\.amazonaws\.com`},
		{"ollama", OpenAI, "http://localhost:11434/v1", list("OLLAMA_HOST"), list("OLLAMA_API_KEY"), true, `ollama\.com`},
		{"openrouter", OpenAI, "https://openrouter.ai/api/v1", nil, list("OPENROUTER_API_KEY"), false, `(\w+\.)?openrouter\.ai`},
		{"groq", OpenAI, "https://api.groq.com/openai/v1", nil, list("GROQ_API_KEY"), false, `api\.groq\.com`},
		{"deepseek", OpenAI, "https://api.deepseek.com/v1", nil, list("DEEPSEEK_API_KEY"), false, `api\.deepseek\.com`},
		{"openai-decisions", Decisions, "https://api.openai.com/v1", list("OPENAI_BASE_URL"), list("OPENAI_API_KEY"), false, `(\w+\.)?api\.openai\.com`},
		{"typesafe", Decisions, "https://api.typesafe.ai", list("TYPESAFE_BASE_URL"), list("TYPESAFE_API_KEY"), false, `api\.typesafe\.ai`},
		{"ollama-decisions", Decisions, "http://localhost:11434", list("OLLAMA_HOST"), list("OLLAMA_API_KEY"), true, `ollama\.com`},
	}
}

// Find returns the provider of this name, or one with no Name.
func Find(name string) Provider {
	for _, provider := range All() {
		if provider.Name == name {
			return provider
		}
	}
	return Provider{}
}

// Env returns the first of the variables that is set, and its value.
func Env(variables ...string) (variable, value string) {
	for _, variable := range variables {
		if value := strings.TrimSpace(os.Getenv(variable)); value != "" {
			return variable, value
		}
	}
	return "", ""
}

// AddHeaders sets the headers that a variable lists, as a "Name: value" on each line.
func AddHeaders(header http.Header, variable string) {
	for line := range strings.Lines(os.Getenv(variable)) {
		if name, value, ok := strings.Cut(line, ":"); ok {
			header.Set(strings.TrimSpace(name), strings.TrimSpace(value))
		}
	}
}

// Locate returns where calls go: to given, else where the provider's variable
// says, else to its usual address.
func (p Provider) Locate(given string) (*url.URL, error) {
	source, address := "the base URL", given
	if given == "" {
		source, address = Env(p.BaseURLVariables...)
	}
	if source == "OLLAMA_HOST" {
		address = ollamaURL(address)
	}
	if address = cmp.Or(address, p.BaseURL); address == "" {
		return nil, fmt.Errorf("%s needs an address: set %s, or base_url in a profile", p.Name, p.BaseURLVariables[0])
	}
	// The errors do not quote the address, which may hold a password.
	base, err := url.Parse(address)
	if err != nil || base.Hostname() == "" || base.Scheme != "http" && base.Scheme != "https" {
		return nil, fmt.Errorf("%s must be a URL that starts with http:// or https://", source)
	}
	if base.User != nil {
		return nil, fmt.Errorf("%s must not hold a user or a password: put the key in an environment variable", source)
	}
	base.Path = strings.TrimRight(base.Path, "/")
	if p.Name == "ollama" && base.Path == "" {
		base.Path = "/v1"
	}
	return base, nil
}

// ollamaURL completes OLLAMA_HOST, which is often a bare host.
func ollamaURL(host string) string {
	if strings.Contains(host, "://") {
		return host
	}
	name, port, err := net.SplitHostPort(host)
	if err != nil {
		name, port = strings.Trim(host, "[]"), "11434"
	}
	if name == "" || name == "0.0.0.0" || name == "::" {
		name = "localhost"
	}
	return "http://" + net.JoinHostPort(name, port)
}

// Key returns the key to send, and the variable that it came from if any. An
// address that was given outright gets only a key that was given with it.
func (p Provider) Key(givenKey, givenURL string) (variable, key string, err error) {
	if key = strings.TrimSpace(givenKey); key == "" && givenURL == "" {
		variable, key = Env(p.KeyVariables...)
		if base, err := p.Locate(""); key == "" && !p.KeyOptional && (err != nil || !Loopback(base)) {
			return "", "", fmt.Errorf("%s needs a key: set %s", p.Name, strings.Join(p.KeyVariables, " or "))
		}
	}
	if strings.ContainsFunc(key, unicode.IsControl) {
		return "", "", errors.New(cmp.Or(variable, "the key") + " holds a line break or another control character")
	}
	return variable, key, nil
}

// Owns reports whether an address is the vendor's own service.
func (p Provider) Owns(base *url.URL) bool {
	return regexp.MustCompile(`^(?i:` + p.host + `)$`).MatchString(base.Hostname())
}

// Loopback reports whether an address is on this machine.
func Loopback(base *url.URL) bool {
	ip, err := netip.ParseAddr(base.Hostname())
	return strings.EqualFold(base.Hostname(), "localhost") || err == nil && ip.IsLoopback()
}

// Address writes a base URL without its query, which may hold a secret.
func Address(base *url.URL) string { return base.Scheme + "://" + base.Host + base.Path }

// IsRegion reports whether name can be a cloud's region, and so part of a host's name.
func IsRegion(name string) bool { return regexp.MustCompile(`^[a-z0-9-]+$`).MatchString(name) }

// VertexLocation returns the location that is given, else that of Google's variables, else "global".
func VertexLocation(given string) string {
	_, location := Env("GOOGLE_CLOUD_LOCATION", "GOOGLE_CLOUD_REGION")
	return cmp.Or(given, location, "global")
}
