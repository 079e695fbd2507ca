package openaibatch_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tranche/tranche/internal/front/openaibatch"
	"github.com/tranche/tranche/internal/ledger"
)

func farAhead() time.Time { return time.Now().Add(48 * time.Hour) }

func TestAFileComesBackAsItWasSent(t *testing.T) {
	r, content := newRig(t, t.TempDir()), strings.Repeat("a\x00\xff\r\n-", uploadLimit/6)
	status, file := r.post("purpose", "batch", "file", content)
	has(t, file, "bytes", fmt.Sprint(uploadLimit), "filename", `"läuft.jsonl"`, "purpose", `"batch"`, "expires_at", "")
	path := "/v1/files/" + file.Get("id").Str
	if _, got := r.send("GET", path+"/content", "", ""); status != 200 || got != content {
		t.Errorf("status %d, and %d bytes came back", status, len(got))
	}
	has(t, r.get(path), "@this", file.Raw)
	has(t, r.expect(200, "DELETE", path, ""), "deleted", "true")
	r.expect(404, "GET", path+"/content", "")
	r.expect(404, "DELETE", path, "")
}

func TestARefusedUploadLeavesNothing(t *testing.T) {
	r := newRig(t, t.TempDir())
	for _, c := range []struct {
		status int
		param  string
		fields []string
	}{
		{413, "file", []string{"file", strings.Repeat("x", uploadLimit+1), "purpose", "batch"}},
		{400, "purpose", []string{"file", "x", "purpose", "fine-tune"}},
		{400, "purpose", []string{"file", "x"}},
		{400, "file", []string{"purpose", "batch"}},
		{400, "file", []string{"purpose", "batch", "file", ""}},
		{400, "file", []string{"purpose", "batch", "file", "x", "file", "y"}},
		{400, "path", []string{"purpose", "batch", "file", "x", "path", "y"}},
		{400, "expires_after", []string{"purpose", "batch", "file", "x", "expires_after[seconds]", "soon"}},
	} {
		status, reply := r.post(c.fields...)
		if has(t, reply, "error.param", `"`+c.param+`"`); status != c.status {
			t.Errorf("%s came with status %d, want %d", reply, status, c.status)
		}
	}
	const start = "--b\r\nContent-Disposition: form-data; name=purpose\r\n\r\nbatch\r\n--b\r\nContent-Disposition: form-data; name=file; filename=a\r\n\r\ncut short"
	if status, reply := r.send("POST", "/v1/files", "multipart/form-data; boundary=b", start); status != 400 {
		t.Errorf("half an upload gave %d %s", status, reply)
	}
	r.expect(400, "POST", "/v1/files", "{}")
	if names := must(r.service.Store.FileNames(t.Context(), ledger.StoreOwner, ""))(t); len(names) > 0 {
		t.Errorf("the store holds %q", names)
	}
}

func TestFilesArePagedWhileTheyAreDeleted(t *testing.T) {
	r := newRig(t, t.TempDir())
	ids := []string{r.upload("a"), r.upload("b"), r.upload("c")}
	has(t, r.get("/v1/files?order=asc&limit=1&after="+ids[0]), "data.#.id", `["`+ids[1]+`"]`, "has_more", "true")
	has(t, r.get("/v1/files?purpose=batch_output"), "data", "[]")
	after := ""
	for i := 2; i >= 0; i-- {
		has(t, r.get("/v1/files?limit=1&after="+after), "last_id", `"`+ids[i]+`"`, "has_more", fmt.Sprint(i > 0))
		after = ids[i]
		r.expect(200, "DELETE", "/v1/files/"+after, "")
	}
}

func TestOnlyExpiredFilesAreSwept(t *testing.T) {
	r := newRig(t, t.TempDir())
	kept := r.upload("kept")
	_, file := r.post("file", "brief", "purpose", "batch", "expires_after[anchor]", "created_at", "expires_after[seconds]", "3600")
	has(t, file, "expires_at", fmt.Sprint(file.Get("created_at").Int()+3600))
	for _, step := range []struct {
		now  time.Time
		left string
	}{{time.Now(), "2"}, {farAhead(), "1"}} {
		if err := openaibatch.NewOrders(r.service).SweepRequestFiles(t.Context(), step.now); err != nil {
			t.Fatal(err)
		}
		has(t, r.get("/v1/files"), "data.#", step.left)
	}
	if _, content := r.send("GET", "/v1/files/"+kept+"/content", "", ""); content != "kept" {
		t.Errorf("the file that was to be kept holds %q", content)
	}
}
