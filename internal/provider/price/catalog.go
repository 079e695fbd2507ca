package price

import (
	"embed"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tranche/tranche/model"
)

//go:generate go run ./refresh

//go:embed catalog/*.json catalog/DATE
var files embed.FS

// Listing is one model in a catalog file. Only the refresh command needs it.
type Listing struct {
	Model string `json:"model"`
	// Names must match exactly. Patterns are regular expressions for the heart of
	// a name, which may have a region before it and a release's date after it.
	Names    []string `json:"names,omitempty"`
	Patterns []string `json:"patterns,omitempty"`
	// Periods are in order of date.
	Periods []Period `json:"periods"`
	// Tiers are in order of date too.
	Tiers []Tier `json:"tiers,omitempty"`
}

// Period is a price that holds from a day (YYYY-MM-DD in UTC) until the next period.
type Period struct {
	From string `json:"from,omitempty"`
	Rates
	OffPeak *OffPeak `json:"off_peak,omitempty"`
}

// Entry is a model's price at some time.
type Entry struct {
	Provider string `json:"provider"`
	Model    string `json:"model"`
	Rates    *Rates `json:"rates"`
}

// shelves holds each provider's listings, parsed when they are first needed.
var shelves = sync.OnceValue(func() map[string]func() []Listing {
	all := map[string]func() []Listing{}
	entries, _ := files.ReadDir("catalog")
	for _, entry := range entries {
		if provider, ok := strings.CutSuffix(entry.Name(), ".json"); ok {
			all[provider] = sync.OnceValue(func() (listings []Listing) {
				data, _ := files.ReadFile("catalog/" + entry.Name())
				if err := json.Unmarshal(data, &listings); err != nil {
					panic("the embedded price catalog is damaged: " + err.Error())
				}
				return listings
			})
		}
	}
	return all
})

// CatalogDate returns the day of the catalog's data, as YYYY-MM-DD.
func CatalogDate() string {
	date, _ := files.ReadFile("catalog/DATE")
	return strings.TrimSpace(string(date))
}

// Catalog returns every known price, by provider and model.
func Catalog(at time.Time) []Entry {
	var entries []Entry
	for _, provider := range slices.Sorted(maps.Keys(shelves())) {
		for _, listing := range shelves()[provider]() {
			entries = append(entries, Entry{provider, listing.Model, listing.ratesAt(provider, at)})
		}
	}
	slices.SortStableFunc(entries, func(a, b Entry) int {
		return strings.Compare(a.Provider+" "+a.Model, b.Provider+" "+b.Model)
	})
	return entries
}

var regionalAddress = regexp.MustCompile(`^https://([\w-]+-aiplatform\.googleapis|aiplatform\.\w+\.rep\.googleapis|\w+\.api\.openai)\.com\b`)

// Of returns what a model costs at its address, or nil if that is unknown.
func Of(traits model.Traits, at time.Time) *Rates {
	provider, name, _ := strings.Cut(traits.Name, "/")
	rates := Lookup(provider, name, at)
	if regionalAddress.MatchString(traits.Address) {
		return rates.Regional()
	}
	return rates
}

// Lookup returns what a provider charges for a model, or nil if that is unknown.
func Lookup(provider, model string, at time.Time) *Rates {
	shelf := shelves()[provider]
	if shelf == nil {
		return nil
	}
	listings, name := shelf(), strings.ToLower(model)
	// A Bedrock ARN and a Google resource end in the model's id.
	if provider == "bedrock" || provider == "gemini" || provider == "vertex" {
		name = name[strings.LastIndex(name, "/")+1:]
	}
	for _, matches := range []func(Listing) bool{
		func(l Listing) bool { return l.Model == name },
		func(l Listing) bool { return slices.Contains(l.Names, name) },
		releaseOf(name),
	} {
		if found := slices.IndexFunc(listings, matches); found >= 0 {
			return listings[found].ratesAt(provider, at)
		}
	}
	return nil
}

// releaseOf matches by pattern. What a pattern leaves over may only be a region,
// a maker or a release's date, so that "-lite" or ".5" is never priced as its elder.
func releaseOf(name string) func(Listing) bool {
	before := regexp.MustCompile(`^([a-z-]+\.){0,2}$`)
	after := regexp.MustCompile(`^(-preview)?([-@](\d{8}(-v\d)?|\d{4}-\d\d-\d\d|\d\d-\d\d(\d\d)?|\d{3,4}|latest))?(-v1)?(:\d)?$`)
	return func(l Listing) bool {
		return slices.ContainsFunc(l.Patterns, func(pattern string) bool {
			heart, err := regexp.Compile(pattern)
			if err != nil {
				return false
			}
			span := heart.FindStringIndex(name)
			return span != nil && before.MatchString(name[:span[0]]) && after.MatchString(name[span[1]:])
		})
	}
}

func (l Listing) ratesAt(provider string, at time.Time) *Rates {
	present, day := l.Periods[0], at.UTC().Format(time.DateOnly)
	for _, period := range l.Periods {
		if period.From <= day {
			present = period
		}
	}
	factors, listed := usualTiers(provider, l.Model), map[string]bool{}
	for _, tier := range l.Tiers {
		if tier.From <= day || !listed[tier.Name] {
			factors[tier.Name], listed[tier.Name] = tier.Factor, true
		}
	}
	present.tiers, present.offPeak = &factors, present.OffPeak
	return &present.Rates
}
