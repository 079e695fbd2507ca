package web

import (
	"io"
	"mime/multipart"
	"net/http"
	"os"
	"strings"
	"testing"
)

// multipartOf makes a form of a file and then of pairs of options, as a browser orders them.
func multipartOf(name, content string, options ...string) (body string, header []string) {
	var form strings.Builder
	w := multipart.NewWriter(&form)
	file, _ := w.CreateFormFile("file", name)
	_, _ = io.WriteString(file, content)
	for i := 0; i < len(options); i += 2 {
		_ = w.WriteField(options[i], options[i+1])
	}
	_ = w.Close()
	return form.String(), []string{"Content-Type", w.FormDataContentType()}
}

func TestUploads(t *testing.T) {
	s := newSite(t, "", Options{MaxUploadBytes: 4096})
	temporary := t.TempDir()
	t.Setenv("TMPDIR", temporary)
	post := func(path, name, content string, options ...string) reply {
		body, header := multipartOf(name, content, options...)
		return s.send("POST", path, body, header...)
	}
	const api = apiRoot + "/datasets"

	r := post(api, `../up/orders.tsv`, "id\tn\na,b\t7\n", "identity_field", "id", "schema_override", "n: integer")
	want(t, "the import", r.get("[name,source,format,identity_field,sample]").Raw, `["orders.tsv","","tsv","id",[{"id":"a,b","n":7}]]`)
	want(t, "its address", r.header.Get("Location"), api+"/"+r.get("dataset_version_id").Str)

	const ragged = "a,b\n1,2\n1,2,3\n"
	wantFailure(t, post(api, "bad.csv", ragged), 400, "invalid_data", "bad.csv: line 3")
	want(t, "bad rows let in", post(api, "bad.csv", ragged, "skip_invalid", "true").get("[invalid_rows,errors.0.line]").Raw, "[1,3]")
	wantText(t, post("/datasets", "bad.csv", ragged, "name", "My orders").body, "bad.csv: line 3", `value="My orders"`)
	wantFailure(t, post(api, "", ""), 400, "usage", "there is no file")
	wantFailure(t, post(api, "t.csv", "a\n1\n", "source", "other.csv"), 400, "usage", `unknown field "source"`)
	wantFailure(t, post(api, "t.csv", "a\n1\n", "header_row", "first"), 400, "usage", "header_row")

	body, header := multipartOf("cut.csv", tickets(5))
	wantFailure(t, s.send("POST", api, body[:len(body)-100], header...), 400, "usage", "cut off")
	wantFailure(t, post(api, "big.csv", tickets(100)), 413, "too_large", "4,096 bytes")
	// With no length given, the limit can be met only while reading.
	request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, s.URL+api, io.MultiReader(strings.NewReader(tickets(100))))
	request.Header.Set("Authorization", "Bearer "+testToken)
	response, err := s.Client().Do(request)
	if err != nil {
		t.Fatal(err)
	}
	response.Body.Close()
	want(t, "a stream over the limit", response.StatusCode, http.StatusRequestEntityTooLarge)

	want(t, "versions stored", s.api("GET", "/datasets", "").get("#").Int(), 2)
	left, _ := os.ReadDir(temporary)
	want(t, "temporary files left", len(left), 0)
}

func TestTheUploadPageOffersEncodingsByTheirLanguages(t *testing.T) {
	s := newSite(t, "", Options{})
	post := func(path string, options ...string) reply {
		body, header := multipartOf("t.csv", "1,D\xeckuji\n", options...)
		return s.send("POST", path, body, header...)
	}
	wantText(t, post("/datasets").body, "line 1: the text is not valid UTF-8", "<details open>", `<option value="windows-1250">Czech, Polish`)
	wantText(t, post("/datasets", "encoding", "windows-1250").body, `<option value="windows-1250" selected>`)
	want(t, "the row", post(apiRoot+"/datasets", "encoding", "windows-1250", "no_header", "true").get("sample.0.column_2").Str, "Děkuji")
}
