package cli

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tranche/tranche/internal/front/terminal"
	"github.com/tranche/tranche/internal/provider"
	"github.com/tranche/tranche/internal/provider/price"
)

// listedModel is a profile or a catalog's entry.
type listedModel struct {
	// Name is what -m takes, and Model is "provider/model".
	Name     string `json:"name"`
	Provider string `json:"provider"`
	Model    string `json:"model"`
	Profile  bool   `json:"is_profile"`
	// Price is in USD for a million tokens, or nil if it is unknown.
	Price       *price.Rates `json:"price"`
	KeyVariable string       `json:"api_key_env"`
	KeyFound    bool         `json:"key_found"`
}

func (a *app) modelsCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "models [TEXT]",
		Short: "List models, their prices, and which keys were found",
		Long: `List your profiles and the models whose price is known, or those whose name holds
TEXT, and say which providers' keys are set. Keys themselves are never shown.
A model that is not listed works too, with its price unknown until a profile gives one.`,
		Example: "  tranche models anthropic\n  tranche models mini",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			cfg, err := a.config()
			if err != nil {
				return err
			}
			keys, sought := provider.Keys(cfg), strings.ToLower(strings.Join(args, ""))
			models := slices.DeleteFunc(a.knownModels(keys), func(m listedModel) bool { return !strings.Contains(strings.ToLower(m.Name+" "+m.Model), sought) })
			return a.print(models, func() { a.describeModels(models, keys, sought == "") })
		},
	}
}

func (a *app) knownModels(keys []provider.KeyStatus) []listedModel {
	var models []listedModel
	add := func(m listedModel) {
		at := slices.IndexFunc(keys, func(key provider.KeyStatus) bool {
			return key.Variable == m.KeyVariable || m.KeyVariable == "" && key.Provider == m.Provider
		})
		if at >= 0 && (m.KeyVariable != "" || !m.Profile || a.cfg.Profiles[m.Name].BaseURL == "") {
			m.KeyVariable, m.KeyFound = keys[at].Variable, keys[at].Found
		}
		models = append(models, m)
	}
	resolve := provider.NewResolver(a.cfg)
	for _, name := range slices.Sorted(maps.Keys(a.cfg.Profiles)) {
		profile := a.cfg.Profiles[name]
		m := listedModel{Name: name, Provider: profile.Provider, Model: profile.Provider + "/" + profile.Model, Profile: true, KeyVariable: profile.APIKeyEnv}
		if target, err := resolve(name); err != nil {
			a.warn(err.Error())
		} else {
			m.Price = target.Rates
		}
		add(m)
	}
	for _, entry := range price.Catalog(time.Now()) {
		name := entry.Provider + "/" + entry.Model
		add(listedModel{Name: name, Provider: entry.Provider, Model: name, Price: entry.Rates})
	}
	return models
}

func (a *app) describeModels(models []listedModel, keys []provider.KeyStatus, all bool) {
	table := a.out.Table(1, "MODEL", "INPUT", "OUTPUT", "CACHE READ", "CACHE WRITE")
	for _, m := range models {
		name := m.Name
		if m.Profile {
			name += " = " + m.Model
		}
		if m.Price == nil {
			table.Row(name, "unknown", "unknown", "unknown", "unknown")
		} else {
			table.Row(name, m.Price.Input.String(), m.Price.Output.String(), m.Price.CacheRead.String(), m.Price.CacheWrite.String())
		}
	}
	table.Flush()
	a.out.Line("")
	table = a.out.Table(3, "PROVIDER", "KEY", "STATUS")
	for _, key := range keys {
		if !all && !slices.ContainsFunc(models, func(m listedModel) bool { return m.KeyVariable == key.Variable }) {
			continue
		}
		status := terminal.Faint.Of("not set")
		if key.Found {
			status = terminal.Good.Of("found")
		}
		table.Row(key.Provider, key.Variable, status)
	}
	table.Flush()
	a.say.Line("Prices are for a million tokens, from the catalog of %s. A profile's price overrides them.", price.CatalogDate())
}
