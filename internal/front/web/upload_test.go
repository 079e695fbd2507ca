package web

import (
	"archive/zip"
	"io"
	"mime/multipart"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"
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
	left, _ := os.ReadDir(s.server.uploadsFolder())
	want(t, "temporary files left", len(left), 0)

	kept := s.follow(post("/datasets", "bad.csv", ragged, "name", "My orders"))
	wantText(t, kept.body, "bad.csv: line 3", `value="My orders"`)
	s.server.expireUploads(time.Now().Add(time.Minute))
	wantText(t, s.send("GET", kept.header.Get("Location"), "").body, "choose the file again")
}

func zipOf(files ...string) string {
	var packed strings.Builder
	w := zip.NewWriter(&packed)
	for i := 0; i < len(files); i += 2 {
		file, _ := w.Create(files[i])
		_, _ = io.WriteString(file, files[i+1])
	}
	_ = w.Close()
	return packed.String()
}

func TestAZipOrSeveralFilesMakeAFolder(t *testing.T) {
	t.Parallel()
	s := newSite(t, "", Options{MaxUploadBytes: 1 << 14})
	const order = "<p>Send 40 nails.</p>"
	zipped := s.api("POST", "/datasets?name=orders.zip", zipOf("a.html", order, "b.txt", "Hello", "__MACOSX/._b.txt", "x"))
	want(t, "the rows", zipped.get("[format,source,sample.#.path,sample.0.text]").Raw, `["folder","",["a.html","b.txt"],"Send 40 nails."]`)

	var form strings.Builder
	w := multipart.NewWriter(&form)
	for _, file := range [][2]string{{"b.txt", "Hello"}, {"a.html", order}} {
		part, _ := w.CreateFormFile("file", file[0])
		_, _ = io.WriteString(part, file[1])
	}
	_ = w.Close()
	several := s.send("POST", apiRoot+"/datasets", form.String(), "Content-Type", w.FormDataContentType())
	want(t, "the same files, one by one", several.get("[dataset_version_id,name]").Raw, `[`+zipped.get("dataset_version_id").Raw+`,"2 files"]`)
	want(t, "one document", s.api("POST", "/datasets?name=a.html", order).get("sample.#.path").Raw, `["a.html"]`)
	want(t, "pieces of the chosen", s.api("POST", "/datasets?name=o.zip&include=*.txt&split=50", zipOf("a.html", order, "b.txt", strings.Repeat("Hello there. ", 25))).get("sample.#.piece").Raw, "[1,2]")

	for part, content := range map[string]string{
		"does not lie inside": zipOf("../a.txt", "x"), "used twice": zipOf("a.txt", "x", "a.txt", "y"), "unpacks to more than": zipOf("a.txt", strings.Repeat("x", 1<<20)),
		"has no files": zipOf(), "make the zip again": "PK",
	} {
		wantFailure(t, s.send("POST", apiRoot+"/datasets?name=o.zip", content), 400, "invalid_data", part)
	}
}

func TestTheUploadPageOffersEncodingsByTheirLanguages(t *testing.T) {
	s := newSite(t, "", Options{})
	post := func(path string, options ...string) reply {
		body, header := multipartOf("t.csv", "1,D\xeckuji\n", options...)
		return s.send("POST", path, body, header...)
	}
	wantText(t, s.follow(post("/datasets")).body, "line 1: the text is not valid UTF-8", `<option value="windows-1250">Czech, Polish`)
	wantText(t, s.follow(post("/datasets", "encoding", "windows-1250", "identity_field", "id")).body, `<option value="windows-1250" selected>`, "Děkuji")
	want(t, "the row", post(apiRoot+"/datasets", "encoding", "windows-1250", "no_header", "true").get("sample.0.column_2").Str, "Děkuji")
}
