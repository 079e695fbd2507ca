package job

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tranche/tranche/internal/spec/schema"
)

func labelsFrom(t *testing.T, name, content string) (string, error) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	raw, err := ReadSchema("label: @"+name, dir)
	var read []string
	for _, field := range schema.ClosedFields(raw) {
		for _, choice := range field.Choices {
			read = append(read, strings.TrimSuffix(choice.Value.Text()+"="+choice.Description, "="))
		}
	}
	return strings.Join(read, "/"), err
}

func TestLabelsAreReadAsPeopleSaveThem(t *testing.T) {
	const described = `lost, stolen=It is gone/other`
	for _, c := range []struct{ name, content, want string }{
		{"a.txt", "\uFEFFlost, stolen\r\n\r\n other \r\n", "lost, stolen/other"},
		{"a.json", `["lost, stolen", "other"]`, "lost, stolen/other"},
		{"a.json", `[{"label": "lost, stolen", "description": "It is gone"}, "other"]`, described},
		{"a.csv", "label,description\n\"lost, stolen\",It is gone\nother,\n", described},
		{"a.csv", "Our intents;\n;\nDescription;Label\nIt is gone;lost, stolen\n;\n;other\n", described},
		{"a.tsv", "LABEL\tDESCRIPTION\nlost, stolen\tIt is gone\nother\n", described},
		{"a.csv", "Label\nlost\nother\n", "lost/other"},
		{"a.csv", "label,examples\nlost,Where is it?|I lost it\nother,\n", `lost=(for example: "Where is it?", "I lost it")/other`},
	} {
		if got, err := labelsFrom(t, c.name, c.content); err != nil || got != c.want {
			t.Errorf("%q gives %q and %v, want %q", c.content, got, err, c.want)
		}
	}
}

func TestAFileOfLabelsThatIsUnclearNamesThePlace(t *testing.T) {
	for content, want := range map[string]string{
		"intent\nlost\nother\n":                "line 1",
		"lost,It is gone\nother,Anything\n":    "no column is named label",
		"label\nlost\nother\nlost\n":           "line 4 repeats",
		"label,description\nlost,a,b\nother\n": "line 2 has more cells",
		"label,descrption\nlost,a\nother,b\n":  `did you mean "description"`,
		"label\nlost\n":                        "needs two",
	} {
		if _, err := labelsFrom(t, "a.csv", content); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %q", content, err, want)
		}
	}
}
