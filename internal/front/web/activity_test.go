package web

import "testing"

func TestActivity(t *testing.T) {
	t.Parallel()
	s := newSite(t, "", Options{})
	for id, rows := range map[string]int{"whole": 100, "sampled": 2100} {
		s.create(id, s.upload("t.csv", tickets(rows)), "held")
		for range 2 * rows {
			s.permits <- struct{}{}
		}
		b := s.run(id, "")
		a, err := s.svc.Results.Activity(t.Context(), id)
		if err != nil || len(a.Causes) != 1 {
			t.Fatal(a, err)
		}
		want(t, "the cause", a.Causes[0].Code, "invalid_json")
		want(t, "its count", a.Causes[0].Count, b.get("counts.failed").Int())
		end := a.Timeline[len(a.Timeline)-1]
		want(t, "the timeline's end", [2]float64{end.Finished, end.CostUSD}, [2]float64{float64(rows), b.get("usage.cost_usd").Num})
		for i := 1; i < len(a.Timeline); i++ {
			want(t, "the timeline rises", a.Timeline[i].Finished >= a.Timeline[i-1].Finished, true)
		}
		billing := float64(len(s.walk(apiRoot+"/batches/"+id+`/items?limit=1000&search=billing&state=succeeded`, "row"))) / b.get("counts.succeeded").Num
		spread := a.Spreads[0]
		want(t, "the commonest answer", spread.Field+": "+spread.Shares[0].Value, "label: billing")
		if share := portion(spread.Shares[0].Count, spread.Answers); share != billing {
			t.Errorf("%s: billing has a share of %g, and is shown with %g", id, billing, share)
		}
	}
}
