package main

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/tranche/tranche/internal/provider/preset"
	"github.com/tranche/tranche/internal/provider/price"
)

// rerouted finds the day from which the Gemini API answers with a cheaper model. Vertex AI keeps the model and its price.
var rerouted = regexp.MustCompile(`From (\d{4}-\d\d-\d\d) the Gemini API routes`)

// offPeakWeekends finds what upstream's constraints cannot say, and its comments do.
var offPeakWeekends = regexp.MustCompile(`(?i)weekends[^.]* off-peak all day|off-peak all day at weekends`)

var utcClock = regexp.MustCompile(`^(\d\d:\d\d):00Z$`)

// convert returns each provider's listings. They keep upstream's order, in which the first match wins.
func convert(data []byte) (map[string][]price.Listing, error) {
	if !gjson.ValidBytes(data) {
		return nil, errors.New("it is not JSON")
	}
	// Azure lists only the models whose price is not OpenAI's.
	sources := map[string][]string{
		"openai": {"openai"}, "azure": {"azure", "openai"}, "anthropic": {"anthropic"}, "gemini": {"google"}, "vertex": {"google"},
		"bedrock": {"aws"}, "openrouter": {"openrouter"}, "groq": {"groq"}, "deepseek": {"deepseek"},
		"openai-decisions": {"openai-decisions"}, "typesafe": {"typesafe"},
	}
	catalog := map[string][]price.Listing{}
	for provider, ids := range sources {
		for _, id := range ids {
			models := gjson.GetBytes(data, `#(id=="`+id+`").models`).Array()
			if len(models) == 0 {
				return nil, fmt.Errorf("it has no models of %q", id)
			}
			for _, model := range models {
				listing := price.Listing{Model: strings.ToLower(model.Get("id").Str)}
				writesNothing := preset.Find(provider).Format == preset.Decisions || strings.Contains(listing.Model, "embed")
				var err error
				if listing.Periods, err = periods(listing.Model, model.Get("prices"), writesNothing); err != nil {
					return nil, fmt.Errorf("%s/%s: %w", id, listing.Model, err)
				}
				if from := rerouted.FindStringSubmatch(model.Get("price_comments").Str); from != nil && provider == "vertex" {
					listing.Periods = slices.DeleteFunc(listing.Periods, func(period price.Period) bool { return period.From >= from[1] })
				}
				for _, period := range listing.Periods {
					if period.OffPeak != nil {
						period.OffPeak.Weekends = offPeakWeekends.MatchString(model.Get("price_comments").Str)
					}
				}
				addMatch(&listing, model.Get("match"))
				addTiers(&listing, model.Get("price_variants"))
				listed := slices.ContainsFunc(catalog[provider], func(l price.Listing) bool { return l.Model == listing.Model })
				// Google sells Claude through another API than the one that tranche speaks.
				if listing.Periods != nil && !listed && (id != "google" || !strings.HasPrefix(listing.Model, "claude")) {
					catalog[provider] = append(catalog[provider], listing)
				}
			}
		}
	}
	return catalog, nil
}

// addTiers keeps each service tier as a multiple of the standard price of its day.
func addTiers(listing *price.Listing, variants gjson.Result) {
	for _, variant := range variants.Array() {
		when := variant.Get("when")
		tier := price.Tier{Name: cmp.Or(when.Get("service_tier").Str, when.Get("speed").Str), From: variant.Get("constraint.start_date").Str}
		rates, err := ratesAbove(variant.Get("prices"), 0)
		if err != nil || len(when.Map()) != 1 || tier.Name == "" || tier.Name == "batch" {
			continue
		}
		for i, period := range listing.Periods {
			if (i == 0 || period.From <= tier.From) && period.Input > 0 && period.Output > 0 {
				tier.Factor = factorOf(rates, &period.Rates)
			}
		}
		if tier.Factor > 0 {
			listing.Tiers = append(listing.Tiers, tier)
		}
	}
	slices.SortStableFunc(listing.Tiers, func(a, b price.Tier) int { return strings.Compare(a.From, b.From) })
}

func addMatch(listing *price.Listing, clause gjson.Result) {
	for kind, value := range clause.ForEach {
		name := strings.ToLower(value.Str)
		switch kind.Str {
		case "or":
			for _, option := range value.Array() {
				addMatch(listing, option)
			}
		case "equals":
			if name != listing.Model {
				listing.Names = append(listing.Names, name)
			}
		case "starts_with":
			listing.Patterns = append(listing.Patterns, "^"+literal(name))
		case "contains":
			listing.Patterns = append(listing.Patterns, literal(name))
		case "ends_with":
			listing.Patterns = append(listing.Patterns, regexp.QuoteMeta(name)+"$")
		case "regex":
			// One that Go cannot read is left out, which leaves some names unpriced.
			if _, err := regexp.Compile(value.Str); err == nil {
				listing.Patterns = append(listing.Patterns, value.Str)
			}
		}
	}
}

// literal quotes the start of a name, and completes one that breaks off before or inside a date.
func literal(start string) string {
	pattern := regexp.QuoteMeta(start)
	switch {
	case strings.HasPrefix(start, "ft:"), strings.HasSuffix(start, ".ft-"):
		return pattern + ".*"
	case strings.HasSuffix(start, "-"), strings.HasSuffix(start, "@"):
		return pattern + `\d[\d-]+\d`
	case regexp.MustCompile(`-20\d\d$`).MatchString(start):
		return pattern + `(\d{4})?`
	}
	return pattern
}

// periods returns nil for a model that is not priced by the token.
func periods(model string, prices gjson.Result, writesNothing bool) ([]price.Period, error) {
	if !prices.IsArray() {
		prices = gjson.Parse(`[{"prices":` + cmp.Or(prices.Raw, "{}") + `}]`)
	}
	var all []price.Period
	for _, entry := range prices.Array() {
		table, constraint := entry.Get("prices"), entry.Get("constraint")
		free := strings.HasSuffix(model, ":free")
		if !free && (!table.Get("input_mtok").Exists() || !writesNothing && !table.Get("output_mtok").Exists()) {
			return nil, nil
		}
		rates, err := ratesAbove(table, 0)
		if err != nil {
			return nil, err
		}
		switch from := constraint.Get("start_date").Str; {
		case !free && rates.Input == 0 && rates.Output == 0:
			return nil, nil
		case from != "", !constraint.IsObject():
			all = append(all, price.Period{From: from, Rates: *rates})
		case constraint.Get("start_time").Exists() && len(all) > 0:
			if err := addPeak(&all[len(all)-1], rates, constraint); err != nil {
				return nil, err
			}
		default:
			return nil, fmt.Errorf("unknown constraint %s", constraint.Raw)
		}
	}
	slices.SortStableFunc(all, func(a, b price.Period) int { return strings.Compare(a.From, b.From) })
	return all, nil
}

// addPeak makes a period's rates those of its dearer hours, so that a budget holds all day.
func addPeak(period *price.Period, peak *price.Rates, hours gjson.Result) error {
	from, until := utcClock.FindStringSubmatch(hours.Get("start_time").Str), utcClock.FindStringSubmatch(hours.Get("end_time").Str)
	if from == nil || until == nil || peak.Output < period.Output || period.OffPeak != nil && peak.Output != period.Output {
		return fmt.Errorf("%s is not one of the hours of a single peak price, in UTC", hours.Raw)
	}
	if period.OffPeak == nil {
		period.Rates, period.OffPeak = *peak, &price.OffPeak{Factor: factorOf(&period.Rates, peak)}
	}
	period.OffPeak.Peaks = append(period.OffPeak.Peaks, [2]string{from[1], until[1]})
	return nil
}

// factorOf is how many times the base price the rates are, at most.
func factorOf(rates, base *price.Rates) float64 {
	return math.Round(1e9*max(float64(rates.Input)/float64(base.Input), float64(rates.Output)/float64(base.Output))) / 1e9
}

// ratesAbove returns the rates for inputs of more than floor tokens, with the tiers after them.
func ratesAbove(table gjson.Result, floor int64) (*price.Rates, error) {
	var rates price.Rates
	var failed error
	rate := func(key string, otherwise price.USD) price.USD {
		value := table.Get(key)
		if !value.Exists() {
			return otherwise
		}
		if value.IsObject() {
			tiers := value.Get("tiers").Array()
			value = value.Get("base")
			for _, tier := range tiers {
				if start := tier.Get("start").Int(); start <= floor {
					value = tier.Get("price")
				} else if rates.LongAbove == 0 || start < rates.LongAbove {
					rates.LongAbove = start
				}
			}
		}
		amount, err := price.Parse(value.Raw)
		failed = cmp.Or(failed, err)
		return amount
	}
	rates.Input = rate("input_mtok", 0)
	rates.Output = max(rate("output_mtok", 0), rate("output_reasoning_mtok", 0))
	rates.CacheRead, rates.CacheWrite = rate("cache_read_mtok", rates.Input), rate("cache_write_mtok", rates.Input)
	if failed == nil && rates.LongAbove > 0 {
		rates.Long, failed = ratesAbove(table, rates.LongAbove)
	}
	return &rates, failed
}
