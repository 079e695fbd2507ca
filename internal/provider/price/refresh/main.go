// Refresh rewrites the price catalog from the data of pydantic/genai-prices.
//
//	go run ./internal/provider/price/refresh -out internal/provider/price/catalog [-date YYYY-MM-DD] [PATH or URL]
package main

import (
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"
)

const upstream = "https://raw.githubusercontent.com/pydantic/genai-prices/main/prices/new_data/v2/data.json"

func main() {
	out := flag.String("out", "catalog", "the catalog's folder")
	date := flag.String("date", time.Now().UTC().Format(time.DateOnly), "the day of the data")
	flag.Parse()
	if err := refresh(cmp.Or(flag.Arg(0), upstream), *out, *date); err != nil {
		log.Fatal(err)
	}
}

func refresh(source, folder, date string) error {
	if _, err := time.Parse(time.DateOnly, date); err != nil {
		return fmt.Errorf("the date must be YYYY-MM-DD: %w", err)
	}
	data, err := read(source)
	if err != nil {
		return err
	}
	catalog, err := convert(data)
	if err != nil {
		return fmt.Errorf("%s: %w", source, err)
	}
	for provider, listings := range catalog {
		// A model to a line keeps the differences between refreshes readable.
		lines := make([]string, len(listings))
		for i, listing := range listings {
			line, err := json.Marshal(listing)
			if err != nil {
				return err
			}
			lines[i] = string(line)
		}
		if err := os.WriteFile(filepath.Join(folder, provider+".json"), []byte("[\n"+strings.Join(lines, ",\n")+"\n]\n"), 0o644); err != nil {
			return err
		}
	}
	return os.WriteFile(filepath.Join(folder, "DATE"), []byte(date+"\n"), 0o644)
}

func read(source string) ([]byte, error) {
	if !strings.HasPrefix(source, "https://") && !strings.HasPrefix(source, "http://") {
		return os.ReadFile(source)
	}
	response, err := (&http.Client{Timeout: time.Minute}).Get(source)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s: %s", source, response.Status)
	}
	return io.ReadAll(response.Body)
}
