//go:build linux

package bench

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/tranche/tranche/internal/dev/fake"
	"github.com/tranche/tranche/internal/dev/testenv"
)

// These are dollars for a token, and the rules of a usual prompt cache.
const (
	inputPrice, cachedPrice, outputPrice = 1e-6, 0.1e-6, 5e-6
	leastCached, cacheStep               = 1024, 128
)

// accountant answers each question with its gold label, and keeps two bills: without a prompt cache and with one.
type accountant struct {
	bucket
	gold map[string]string

	books            sync.Mutex
	prefixes         map[string]bool
	calls            int
	plain, withCache float64
}

// askedLine is how every tool is made to put a question, but for tranche's packs.
var askedLine = regexp.MustCompile(`(?m)^Classify (".*")$`)

func (a *accountant) answer(r fake.Request) fake.Answer {
	header := http.Header{}
	if !a.admit(header, 0) {
		return fake.Answer{Status: http.StatusTooManyRequests, Header: header, Body: `{"error":{"message":"Rate limit reached","code":"rate_limit_exceeded"}}`}
	}
	read := r.Get("tools|@ugly").Raw + r.Get("response_format|@ugly").Raw
	for _, message := range r.Get("messages").Array() {
		read += "\n" + cmp.Or(message.Get("content").Str, message.Get("content.0.text").Str)
	}
	label := func(question gjson.Result) string { return `{"label":"` + a.gold[question.Str] + `"}` }
	var labels []string
	for _, line := range askedLine.FindAllStringSubmatch(read, -1) {
		labels = append(labels, label(gjson.Parse(line[1])))
	}
	reply, shared := strings.Join(labels, ","), askedLine.Split(read, 2)[0]
	if rows := fake.PackOf(r.Prompt); rows != nil {
		reply = rows.Reply(func(values gjson.Result) string { return label(values.Get("text")) })
		shared, _, _ = strings.Cut(read, "\n"+`{"row": 1,`)
	} else if len(labels) > 1 {
		reply = `{"results":[` + reply + "]}"
	}
	input, output, cached := len(read)/4, len(reply)/4+1, len(shared)/4/cacheStep*cacheStep
	a.books.Lock()
	if !a.prefixes[shared] || cached < leastCached {
		cached = 0
	}
	a.calls++
	a.plain += float64(input)*inputPrice + float64(output)*outputPrice
	a.withCache += float64(input-cached)*inputPrice + float64(cached)*cachedPrice + float64(output)*outputPrice
	a.books.Unlock()
	time.Sleep(100 * time.Millisecond)
	a.books.Lock()
	defer a.books.Unlock()
	a.prefixes[shared] = true
	quoted, _ := json.Marshal(reply)
	message := fmt.Sprintf(`"content":%s`, quoted)
	if tool := r.Get("tools.0.function.name"); tool.Exists() {
		message = fmt.Sprintf(`"content":null,"tool_calls":[{"id":"t","type":"function","function":{"name":%s,"arguments":%s}}]`, tool.Raw, quoted)
	}
	return fake.Answer{Header: header, Body: fmt.Sprintf(`{"id":"c","object":"chat.completion","created":1,"model":"m","choices":[{"index":0,"message":{"role":"assistant",%s},"finish_reason":"stop"}],`+
		`"usage":{"prompt_tokens":%d,"completion_tokens":%d,"total_tokens":%d,"prompt_tokens_details":{"cached_tokens":%d}}}`, message, input, output, input+output, cached)}
}

// banking77 returns the questions, a table of the labels with two examples each, and the gold.
func banking77(b *testing.B) (rows, labels [][]string, gold map[string]string) {
	rows, labels, gold = [][]string{{"text"}}, [][]string{{"label", "examples"}}, map[string]string{}
	examples := map[string][]string{}
	for _, name := range []string{"train.csv", "test.csv"} {
		file, err := os.ReadFile(testenv.Data(b, "data/banking77/"+name))
		if err != nil {
			b.Fatal(err)
		}
		lines, _ := csv.NewReader(bytes.NewReader(file)).ReadAll()
		for _, line := range lines[1:] {
			if rows, gold[line[0]] = append(rows, line[:1]), line[1]; len(line[0]) < 50 && len(examples[line[1]]) < 2 {
				examples[line[1]] = append(examples[line[1]], strings.TrimSpace(line[0]))
			}
		}
	}
	for _, label := range slices.Sorted(maps.Keys(examples)) {
		labels = append(labels, []string{label, strings.Join(examples[label], " | ")})
	}
	return rows, labels, gold
}

// BenchmarkBill labels BANKING77 under a limit of 200 calls a second. Each program in the folder TRANCHE_TEST_PEERS
// is run too. It reads rows.csv and labels.csv, calls $OPENAI_BASE_URL, and writes an output.label for each row to out.jsonl.
func BenchmarkBill(b *testing.B) {
	rows, labels, gold := banking77(b)
	script, _ := filepath.Abs("testdata/classify.py")
	plain := append([]string{testenv.Binary(b)}, classify("--schema", "label: @labels.csv", "--price", "1,5")...)
	commands := [][]string{
		{"script", testenv.Named(b, "TRANCHE_TEST_PYTHON", "a Python with openai"), script, "20", "labels.csv"},
		slices.Concat([]string{"plain"}, plain), slices.Concat([]string{"pack"}, plain, []string{"--pack", "25"}),
		slices.Concat([]string{"pack+agree"}, plain, []string{"--pack", "25", "--agree", "95%"}),
	}
	peers, _ := os.ReadDir(os.Getenv("TRANCHE_TEST_PEERS"))
	for _, peer := range peers {
		commands = append(commands, []string{peer.Name(), filepath.Join(os.Getenv("TRANCHE_TEST_PEERS"), peer.Name())})
	}
	for _, command := range commands {
		b.Run(command[0], func(b *testing.B) {
			a := &accountant{gold: gold, prefixes: map[string]bool{}, bucket: bucket{limit: limit{"requests", [2]float64{200, 200}, len(rows)}, advertised: true}}
			p := newProject(b, &provider{url: fake.Chat(b, a.answer) + "/v1"})
			for name, table := range map[string][][]string{"rows.csv": rows, "labels.csv": labels} {
				var file bytes.Buffer
				_ = csv.NewWriter(&file).WriteAll(table)
				p.write(name, file.Bytes())
			}
			took, agreed := p.exec([]int{0}, command[1], command[2:]...), 0
			out, _ := os.ReadFile(filepath.Join(p.folder, "out.jsonl"))
			for i, label := range gjson.GetBytes(out, "..#.output.label").Array() {
				if label.Str == gold[rows[i+1][0]] {
					agreed++
				}
			}
			for unit, value := range map[string]float64{
				"$": a.plain, "$-cached": a.withCache, "calls": float64(a.calls), "s": took.seconds, "MB": took.peakMB, "%agreement": 100 * float64(agreed) / float64(len(rows)-1),
			} {
				b.ReportMetric(value, unit)
			}
		})
	}
}
