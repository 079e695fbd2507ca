package model_test

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/tranche/tranche/internal/provider/batchapi"
	"github.com/tranche/tranche/model"
)

// batchRig returns a batch service whose every submission is the one given, with these results.
func batchRig(t *testing.T, name, submission string, results reply) batchapi.API {
	r, files := newRig(t, subjectNamed(name)), &fake{reply: results}
	r.fake.answer(reply{instead: func(w http.ResponseWriter, request *http.Request) {
		if path := request.URL.Path; strings.Contains(path, "/files/") || strings.HasSuffix(path, "/results") {
			files.ServeHTTP(w, request)
		} else {
			fmt.Fprint(w, submission)
		}
	}})
	api, _ := batchapi.Of(r.adapter)
	return api
}

// ended is a submission that has results, in the words of all three providers at once.
const ended = `{"id":"b","status":"completed","error_file_id":"f","processing_status":"ended","name":"b","done":true,"response":{"responsesFile":"files/f"}}`

func TestOddLinesOfResults(t *testing.T) {
	for _, c := range [][3]string{
		{"azure", `"response":{"status_code":400},"error":{"code":null,"message":{"error":{"code":"content_filter","message":"Filtered."}}}`, "blocked"},
		{"chat", `"response":null,"error":{"code":"request_timeout","message":"Slow."}`, "transient, maybe billed"},
		{"chat", `"response":{"status_code":429,"body":{"error":{"code":"insufficient_quota","message":"Pay, ` + key + `."}}}`, "no_quota"},
		{"responses", `"response":null`, "transient, maybe billed"},
		{"anthropic", `"result":{"type":"novel"}`, "transient, maybe billed"},
		{"gemini", `"status":{"code":400,"message":"The document has no pages."}`, "rejected"},
		{"gemini", `"error":{"code":1}`, "cancelled"},
		{"gemini", `"response":{"promptFeedback":{"blockReason":"OTHER"}}`, "blocked"},
	} {
		var got []string
		api := batchRig(t, c[0], ended, reply{body: "\r\n" + `{"custom_id":"T_0_7","key":"T_0_7",` + c[1] + "}"})
		for result, err := range api.Results(t.Context(), "b") {
			fault := cmp.Or(result.Err, &model.Error{})
			if err != nil || result.ID != "7" || strings.Contains(fault.Message+string(fault.Raw), key) {
				t.Fatalf("%s gave %+v: %v", c[1], result, err)
			}
			if got = append(got, string(fault.Fault)+string(result.NotRun)); fault.MaybeBilled {
				got = append(got, "maybe billed")
			}
		}
		if strings.Join(got, ", ") != c[2] {
			t.Errorf("%s gave %q", c[1], got)
		}
	}
}

func TestUnreadableResultsAreNeverSkipped(t *testing.T) {
	elsewhere := newFake(t)
	for _, name := range []string{"chat", "anthropic", "gemini"} {
		for _, results := range []reply{
			{body: `{"custom_id":"T_0_7","key":"T_0_7","resp`}, {body: `{"custom_id":"theirs","key":"theirs"}`},
			{status: http.StatusFound, header: map[string]string{"Location": elsewhere.url}},
		} {
			var errs []error
			for _, err := range batchRig(t, name, ended, results).Results(t.Context(), "b") {
				errs = append(errs, err)
			}
			if len(errs) != 1 || errs[0] == nil || len(elsewhere.received()) > 0 {
				t.Errorf("%s read %+v as %v", name, results, errs)
			}
		}
	}
}

func TestAFailedSubmissionIsNoRowsFault(t *testing.T) {
	for _, c := range [][3]string{
		{"chat", `{"id":"b","status":"failed","errors":{"data":[{"code":"invalid_json_line","message":"Bad.","line":3}]}}`, "misconfigured"},
		{"chat", `{"id":"b","status":"failed","errors":{"data":[{"code":"billing_hard_limit_reached","message":"Pay."}]}}`, "no_quota"},
		{"azure", `{"id":"b","status":"failed"}`, "misconfigured"},
		{"gemini", `{"name":"b","metadata":{"state":"BATCH_STATE_FAILED"},"error":{"code":13,"message":"Sorry."}}`, "transient"},
	} {
		status, err := batchRig(t, c[0], c[1], reply{}).Poll(t.Context(), "b")
		if err != nil || !status.Ended || string(status.Fault.Fault) != c[2] {
			t.Errorf("%s gave %#v: %v", c[1], status.Fault, err)
		}
	}
}

func TestAListThatIsNoListProvesNothing(t *testing.T) {
	for _, name := range []string{"chat", "anthropic", "gemini"} {
		for _, page := range []string{`{"data":[{"id":"a"}],"has_more":true,"nextPageToken":"a"}`, `{"error":{"message":"Busy."}}`, "<html>"} {
			if _, finding, err := batchRig(t, name, page, reply{}).Find(t.Context(), batchapi.Intent{Token: "T", Requests: 1}); finding != batchapi.Unsure || err == nil {
				t.Errorf("%s read %s as %s", name, page, finding)
			}
		}
	}
}

func TestGeminiUploadsOnlyToItsOwnAddress(t *testing.T) {
	r, elsewhere := newRig(t, subjectNamed("gemini")), newFake(t)
	api, _ := batchapi.Of(r.adapter)
	r.fake.answer(reply{header: map[string]string{"X-Goog-Upload-Url": elsewhere.url + "/upload/x?id=1"}, body: `{"file":{"name":"files/f"},"name":"b"}`})
	must(api.Submit(t.Context(), "T", func(yield func([]byte, error) bool) { yield(api.Encode("1", ask("hi"))) }))(t)
	if upload := r.fake.received()[1]; len(elsewhere.received()) > 0 || upload.URL.String() != "/upload/x?id=1" || !strings.HasPrefix(upload.body, `{"key":"T_0_1",`) {
		t.Errorf("sent %s to %s", upload.body, upload.URL)
	}
}
