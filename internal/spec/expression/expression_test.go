package expression

import (
	"slices"
	"strings"
	"testing"

	"github.com/tranche/tranche/internal/data/record"
	"github.com/tranche/tranche/internal/problem"
)

func sampleRow() (record.Record, []string) {
	row := record.Parse([]byte(`{"yes":true,"no":false,"unset":null,"n":3,"half":0.5,"label":"bug","cell":"3","flag":"true",
		"len":"abc","date":"2026-01-02","count":2,"type":"a","max":9,"first name":"Ada","e-mail":"a@b","tags":["a","b"],
		"review":{"ok":true,"more":null},"files":[{"ok":true},{"ok":null}],
		"id":9007199254740993,"long":123456789012345678901,"longer":123456789012345678902}`))
	names := []string{"absent", "label"}
	for _, field := range row {
		names = append(names, field.Name)
	}
	return row, names
}

func TestHolds(t *testing.T) {
	row, names := sampleRow()
	for want, sources := range map[bool][]string{
		true: {
			"yes", "not unset", "!absent", "unset or yes", "yes && !no", "unset == null", "absent == nil", "unset ? no : yes", "unset ?? yes",
			"n > half", "n == 3.0", "n + 1 >= 4", "-n < 0", "1 < n < 4", "n in 1..3", `LABEL in ["bug", "x"]`, `label not in ["x"]`, "label != 3",
			"len(len) == 3", `date < "2027"`, `date(date) < date("2027-01-01")`, "date(date).Year() == 2026", `type == "a"`, "max(count, max) == 9",
			`$env["first name"] startsWith "A"`, `lower($env["first name"]) matches "^ada$"`, "int(cell) == n", `"a" in tags`, `tags[1] == "b"`,
			"review.ok", "not review.more.deep", "not unset?.ok", `"ok" in review`, "any(files, .ok)", "count(files, .ok) == 1", "len(unset) == 0",
			"id != 9007199254740992", "id > 9007199254740992.0", "long < longer", "long != longer", "let twice = n * 2; twice == 6",
			`tags == ["a", "b"]`, "(review.more.deep ?? 2) == 2", "files[0].ok", "review.more" + strings.Repeat(".deep", 60) + " == null",
		},
		false: {
			"no", "unset", "absent", "yes and unset", "unset > 3", "unset <= 3", "unset + 1 > 0", "unset.ok", "unset[0]", "all(files, .ok)",
			`unset contains "a"`, `lower(trim(unset)) == "a"`, `"a" in unset`, "unset in tags", "any(unset, # > 1)", "len(unset) > 0", "review.other",
			"review?.more + 1 > 0", "review.more.deep * 2 > 0", `lower(review.more) == "a"`, "files[1].ok",
		},
	} {
		for _, source := range sources {
			e, err := Compile(source, names)
			if err != nil {
				t.Errorf("%s: %v", source, err)
			} else if got, err := e.Holds(row.Get); got != want || err != nil {
				t.Errorf("%s gave %v, %v", source, got, err)
			}
		}
	}
}

func TestTimesAreComparedAsMoments(t *testing.T) {
	row := record.Record{{Name: "at", Value: record.String("2024-01-05T10:00:00")}}
	for source, want := range map[string]bool{
		`at >= "2024-01-05 12:00:00"`: false, `at < "2024-01-05 12:00"`: true, `at == "2024-01-05 10:00:00.000"`: true, `at in ["2024-01-05 10:00"]`: true,
		`at > "2024-01-05T11:00:00+02:00"`: true, `at > "2024-01-05"`: true, `at == "2024-01-05"`: false, `at < "2025"`: true,
	} {
		e, err := CompileForCells(source)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := e.Holds(row.Get); got != want || err != nil {
			t.Errorf("%s gave %v, %v", source, got, err)
		}
	}
}

func TestTextIsNotGuessedAt(t *testing.T) {
	row, names := sampleRow()
	for _, source := range []string{"flag", "not flag", "yes and flag", "n", "flag == true", "cell > 2", "cell == 3", "cell in [1, 3]", "cell * 2 > 1"} {
		e, err := Compile(source, names)
		if err == nil {
			_, err = e.Holds(row.Get)
		}
		if err == nil || !strings.Contains(err.Error(), "schema_override") {
			t.Errorf("%s gave %v", source, err)
		}
	}
}

func TestCompileRefuses(t *testing.T) {
	_, names := sampleRow()
	for source, want := range map[string]string{
		"lable == 1":         `did you mean "label"?`,
		"label == billing":   "text goes in quotes",
		`first_name == "A"`:  `$env["first name"]`,
		`e-mail == "A"`:      `$env["e-mail"]`,
		`first name == "A"`:  `$env["first name"]`,
		`$env["nobody"]`:     `"nobody" is not a known`,
		"$env[label]":        "in quotes",
		"upperr(label) == 1": "no function",
		"n = 3":              "==",
		"{yes}":              "without braces",
		"":                   "write a condition",
		"n + 1":              "never true or false",
		`"yes"`:              "never true or false",
		"len(label)":         "never true or false",
		"yes ? 1 : 2":        "never true or false",
		"[yes]":              "never true or false",
		`label matches "("`:  "regexp",
	} {
		if _, err := Compile(source, names); problem.CodeOf(err) != problem.InvalidJob || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", source, err, want)
		}
	}
}

func TestUses(t *testing.T) {
	_, names := sampleRow()
	e, err := Compile(`len(LABEL) > n and label != $env["first name"]`, names)
	if err != nil || !slices.Equal(e.Uses(), []string{"label", "n", "first name"}) {
		t.Errorf("got %v, %v", e, err)
	}
}

func FuzzCompile(f *testing.F) {
	f.Add(`any(files, .ok) and lower($env["first name"]) in tags ? n + half > 1 : review?.more.deep`)
	f.Add(`let a = tags[0]; len(a) == count or -long < date(date).Year()`)
	row, names := sampleRow()
	f.Fuzz(func(t *testing.T, source string) {
		e, err := Compile(source, names)
		if err != nil {
			if problem.CodeOf(err) != problem.InvalidJob {
				t.Errorf("%q gave %v, which has no code", source, err)
			}
			return
		}
		if err := CheckSyntax(source); err != nil {
			t.Errorf("%q compiles, yet: %v", source, err)
		}
		if holds, err := e.Holds(row.Get); holds && err != nil {
			t.Errorf("%q holds despite %v", source, err)
		}
	})
}
