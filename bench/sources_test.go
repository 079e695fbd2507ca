//go:build linux

package bench

import (
	"fmt"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/tidwall/gjson"

	"github.com/tranche/tranche/internal/dev/testenv"
)

func BenchmarkPostgresToPostgres(b *testing.B) {
	const rows = 1_000_000
	address := testenv.Postgres(b).NewDatabase(b)
	db, err := pgx.Connect(b.Context(), address)
	if err == nil {
		defer db.Close(b.Context())
		_, err = db.Exec(b.Context(), fmt.Sprintf("CREATE TABLE t AS SELECT n AS id, 'Ticket ' || n || repeat(' was billed wrongly', 10) AS text FROM generate_series(1, %d) n", rows))
	}
	if err != nil {
		b.Fatal(err)
	}
	// Packs keep the calls from hiding the cost of reading and writing.
	provider := startProvider(b, 0, labelEach)
	file := wholeJob(b, provider, rows, "--pack", "25", "--id-field", "id", "-o", "out.csv")
	line := classify("--pack", "25", "--id-field", "id", "--table", "t", "-o", address, "--output-table", "labels")
	line[1] = address
	database, written := newProject(b, provider).tranche(line...), 0
	if err := db.QueryRow(b.Context(), "SELECT COUNT(*) FROM labels WHERE output_label = 'billing'").Scan(&written); written != rows {
		b.Fatal(written, err)
	}
	b.ReportMetric(file.seconds/database.seconds, "of-CSV-speed")
	b.ReportMetric(database.peakMB, "MB")
}

// BenchmarkPython times the call alone, in a Python that holds the frame already.
func BenchmarkPython(b *testing.B) {
	const rows, script = 100_000, `
import time, warnings, pandas, tranche_llm
warnings.simplefilter("ignore")
frame, began = pandas.read_csv("rows.csv"), time.monotonic()
assert tranche_llm.run(frame, "Classify {text}", schema="label", model="openai/m").output_label.notna().all()
print(time.monotonic() - began)`
	python, provider := testenv.PythonWithWheel(b), startProvider(b, 0, nil)
	b.ReportMetric(median(3, func() float64 {
		p := newProject(b, provider)
		p.writeRows(0, rows)
		return gjson.ParseBytes(p.exec([]int{0}, python, "-c", script).output).Num / wholeJob(b, provider, rows, "-o", "out.csv").seconds
	}), "times-the-command")
}
