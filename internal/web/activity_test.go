package web

import (
	"math"
	"testing"
)

func TestActivity(t *testing.T) {
	t.Parallel()
	s := newSite(t, "", Options{})
	for id, rows := range map[string]int{"whole": 100, "sampled": 2100} {
		s.create(id, s.upload("t.csv", tickets(rows)), "held")
		for range 2 * rows {
			s.permits <- struct{}{}
		}
		b, a := s.run(id, ""), s.api("GET", "/batches/"+id+"/activity", "")
		want(t, "items sampled", a.get("sampled_items").Int(), int64(min(rows, 1000)))
		want(t, "causes", a.get("causes.#.[code,count]").Raw, `[["invalid_json",`+b.get("counts.failed").Raw+`]]`)
		moments := a.get("timeline").Array()
		want(t, "the timeline's end", moments[len(moments)-1].Get("[finished,cost_usd]").Raw, b.get("[counts.total,usage.cost_usd]").Raw)
		for i := 1; i < len(moments); i++ {
			want(t, "the timeline rises", moments[i].Get("finished").Num >= moments[i-1].Get("finished").Num, true)
		}
		billing := float64(len(s.walk(apiRoot+"/batches/"+id+`/items?limit=1000&search=billing&state=succeeded`, "row"))) / b.get("counts.succeeded").Num
		spread := a.get("spreads.0")
		want(t, "the commonest answer", spread.Get("[field,shares.0.value]").Raw, `["label","billing"]`)
		if share := spread.Get("shares.0.count").Num / spread.Get("answers").Num; math.Abs(share-billing) > map[string]float64{"sampled": 0.02}[id] {
			t.Errorf("%s: billing has a share of %g, and is shown with %g", id, billing, share)
		}
	}
}
