package exports

import (
	"cmp"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/ledger"
	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/spec/pipeline"
)

// element is one of a list that holds quotes.
type element struct {
	piece *piece
	// field is the pointer without its indexes.
	at, field jsontext.Pointer
	value     gjson.Result
	places    []place
	inner     []*element
	// evidence is the same in each piece that has the element. origin is what it was before a person changed its quotes.
	evidence, origin string
	// shows is what an export has in its place: itself, another piece's correction of it, or nil.
	shows *element
}

type place struct {
	field      jsontext.Pointer
	column     string
	start, end int
}

func evidenceOf(list jsontext.Pointer, places []place) string {
	each := make([]string, len(places))
	for i, p := range places {
		each[i] = string(p.field) + " " + p.column + " " + strconv.Itoa(p.start) + " " + strconv.Itoa(p.end) + "\n"
	}
	slices.Sort(each)
	return string(list) + strings.Join(each, "")
}

// parse finds the piece's elements, and returns the outermost.
func (one *piece) parse() []*element {
	one.elements, one.adopted = map[jsontext.Pointer]*element{}, map[jsontext.Pointer][]*element{}
	_, outermost := one.gather(gjson.ParseBytes(one.Output), "", "", map[string]int{})
	return outermost
}

// gather returns the places of the quotes in a value, and its outermost elements. alike numbers those with the same places.
func (one *piece) gather(value gjson.Result, at, field jsontext.Pointer, alike map[string]int) (places []place, found []*element) {
	switch q := one.quotes[at]; {
	case value.IsObject():
		for name, member := range value.ForEach {
			own, inner := one.gather(member, at.AppendToken(name.Str), field.AppendToken(name.Str), alike)
			places, found = append(places, own...), append(found, inner...)
		}
	case value.IsArray():
		for i, member := range value.Array() {
			memberAt := at.AppendToken(strconv.Itoa(i))
			own, inner := one.gather(member, memberAt, field, alike)
			// The bare quotes inside an element are its evidence, which it keeps.
			if own != nil && (member.IsObject() || at == field) {
				evidence := evidenceOf(field, own)
				alike[evidence]++
				evidence += strconv.Itoa(alike[evidence])
				e := &element{piece: one, at: memberAt, field: field, value: member, places: own, inner: inner, evidence: evidence, origin: evidence}
				one.elements[memberAt], inner = e, []*element{e}
			}
			places, found = append(places, own...), append(found, inner...)
		}
	case q.Column != "":
		places = []place{{field, q.Column, q.Start, q.End}}
	}
	return places, found
}

// show gives each element one place among those at one depth, and then does so for what is inside those that are shown.
// spare are the elements inside those that were not, which are used only if nothing else stands for them.
func (decided decisions) show(elements, spare []*element) {
	if len(elements)+len(spare) == 0 {
		return
	}
	all, shown := slices.Concat(elements, spare), map[string]*element{}
	// A correction stays in its own piece, if that is exported. Other elements go to the first that has them.
	for _, e := range elements {
		if decided[e.evidence].element == e && decided.final(e) == e {
			e.shows, shown[e.evidence] = e, e
		}
	}
	var inner, spareInner []*element
	for _, e := range all {
		final := decided.final(e)
		if final == nil {
			continue
		}
		if shown[final.evidence] == nil {
			e.shows, shown[final.evidence] = final, final
		}
		if e.shows != nil {
			inner = append(inner, final.inner...)
		}
		if winner := shown[final.evidence]; winner != e {
			for _, left := range e.inner {
				list := winner.at + left.at.Parent()[len(e.at):]
				winner.piece.adopted[list], spareInner = append(winner.piece.adopted[list], left), append(spareInner, left)
			}
		}
	}
	decided.show(inner, spareInner)
}

// decisions holds the newest correction of each of a document's elements, by its evidence.
type decisions map[string]decision

type decision struct {
	// element is nil if it was removed. If that was as part of another, within is the other's evidence.
	element *element
	within  string
	at      int64
}

// final follows an element to its newest correction, which may have changed its quotes. It is nil after a removal.
func (decided decisions) final(e *element) *element {
	for _, evidence := range [...]string{e.origin, e.evidence} {
		switch d, found := decided[evidence]; {
		case !found, d.element == e:
		case d.element != nil:
			return decided.final(d.element)
		case decided[d.within].element == nil: // Otherwise it has come back with the one that it was in.
			return nil
		}
	}
	return e
}

// add notes the elements of a piece that are not as the model gave them. Each counts from when it became as it is.
func (decided decisions) add(one *piece, history []*ledger.Correction, p *pipeline.Pipeline) {
	version := func(output []byte) *piece {
		v := &piece{Item: &job.Item{Output: output}, quotes: quotesOf(p, output, one.Input)}
		v.parse()
		return v
	}
	model := version(one.ModelOutput)
	was, now := model.byOrigin(model), one.byOrigin(model)
	versions := make([]map[string]*element, len(history))
	for i, c := range history {
		versions[i] = version(c.Over(one.ModelOutput)).byOrigin(model)
	}
	for _, all := range []map[string]*element{was, now} {
		for origin := range all {
			d, names := decision{element: now[origin]}, []string{origin}
			if d.element.equals(was[origin]) {
				continue
			}
			for i := len(history) - 1; i >= 0 && d.element.equals(versions[i][origin]); i-- {
				d.at = history[i].DecidedAt
			}
			if d.element != nil {
				names = append(names, d.element.evidence)
			} else {
				for at := was[origin].at.Parent(); at != ""; at = at.Parent() {
					if outer := model.elements[at]; outer != nil && now[outer.origin] == nil {
						d.within = outer.origin
					}
				}
			}
			for _, name := range names {
				if other, found := decided[name]; !found || d.at > other.at {
					decided[name] = d
				}
			}
		}
	}
}

// byOrigin lists a piece's elements. One with new evidence takes that of an element of the model's that it resembles and that is gone.
func (one *piece) byOrigin(model *piece) map[string]*element {
	all, given := map[string]*element{}, map[string]bool{}
	for _, e := range one.elements {
		all[e.evidence] = e
	}
	var gone, added []*element
	for _, e := range model.elements {
		if given[e.evidence] = true; all[e.evidence] == nil {
			gone = append(gone, e)
		}
	}
	for _, e := range one.elements {
		if !given[e.evidence] {
			added = append(added, e)
		}
	}
	inOrder := func(a, b *element) int { return cmp.Compare(a.at, b.at) }
	slices.SortFunc(gone, inOrder)
	for _, e := range slices.SortedFunc(slices.Values(added), inOrder) {
		if i := slices.IndexFunc(gone, e.resembles); i >= 0 {
			delete(all, e.evidence)
			e.origin, all[gone[i].evidence] = gone[i].evidence, e
			gone = slices.Delete(gone, i, i+1)
		}
	}
	return all
}

// resembles says whether two elements of a list quote some of the same text, or differ only in their quotes.
func (e *element) resembles(other *element) bool {
	if e.field != other.field {
		return false
	}
	for _, a := range e.places {
		if slices.ContainsFunc(other.places, func(b place) bool { return a.column == b.column && a.start < b.end && b.start < a.end }) {
			return true
		}
	}
	values := e.values()
	return len(values) > 0 && record.Equal(record.Value(values.JSON()), record.Value(other.values().JSON()))
}

// values are the fields that are no quotes.
func (e *element) values() record.Record {
	return slices.DeleteFunc(record.Parse([]byte(e.value.Raw)), func(f record.Field) bool { return e.piece.quotes[e.at.AppendToken(f.Name)].Found })
}

// equals compares two elements, either of which may be nil.
func (e *element) equals(other *element) bool {
	if e == nil || other == nil {
		return e == other
	}
	return record.Equal(record.Value(e.value.Raw), record.Value(other.value.Raw))
}

// withoutOverlap takes the repeated elements out of the items' answers.
func withoutOverlap(pieces iter.Seq2[*piece, error]) iter.Seq2[*job.Item, error] {
	return func(yield func(*job.Item, error) bool) {
		for one, err := range pieces {
			if err != nil {
				yield(nil, err)
				return
			}
			if len(one.elements) > 0 {
				one.Output = []byte(one.distinct(record.Value(one.Output), ""))
			}
			if !yield(one.Item, nil) {
				return
			}
		}
	}
}

// members gives what an export shows of one of the piece's lists.
func (one *piece) members(list record.Value, at jsontext.Pointer) (shown []*element) {
	var all []*element
	for i, member := range gjson.Parse(string(list)).Array() {
		memberAt := at.AppendToken(strconv.Itoa(i))
		e := one.elements[memberAt]
		if e == nil {
			e = &element{piece: one, at: memberAt, value: member}
			e.shows = e
		}
		all = append(all, e)
	}
	for _, e := range append(all, one.adopted[at]...) {
		if e.shows != nil {
			shown = append(shown, e.shows)
		}
	}
	return shown
}

// distinct gives what an export shows of one of the piece's values.
func (one *piece) distinct(value record.Value, at jsontext.Pointer) record.Value {
	switch {
	case len(one.elements) == 0:
	case strings.HasPrefix(string(value), "{"):
		fields := record.Parse([]byte(value))
		for i, field := range fields {
			fields[i].Value = one.distinct(field.Value, at.AppendToken(field.Name))
		}
		return record.Value(fields.JSON())
	case strings.HasPrefix(string(value), "["):
		var kept []string
		for _, e := range one.members(value, at) {
			kept = append(kept, string(e.piece.distinct(record.Value(e.value.Raw), e.at)))
		}
		return record.Value("[" + strings.Join(kept, ",") + "]")
	}
	return value
}
