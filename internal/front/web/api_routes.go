package web

import (
	"context"
	"net/http"
	"slices"

	"github.com/tranche/tranche/internal/control/batches"
	"github.com/tranche/tranche/internal/control/datasets"
	"github.com/tranche/tranche/internal/control/preflight"
	"github.com/tranche/tranche/internal/control/results"
	"github.com/tranche/tranche/internal/control/upkeep"
	"github.com/tranche/tranche/internal/spec/job"
)

var (
	jobOptions = []parameter{
		{"fresh", "boolean", "Make a new batch, which reuses no earlier answer."},
		{"corrections", "string", "A batch whose corrections to bring, for the rows that are unchanged."},
	}
	labelling = []parameter{
		{"field", "string", "The field of the answers. It may be left out where there is only one."},
		{"gold", "string", "The column that holds the right answers."},
	}
	itemFilters = []parameter{
		{"state", "string", "Only items in this state."},
		{"error_code", "string", "Only items that failed with this code."},
		{"search", "string", "Only items whose input, output or error holds this text, in any letter case."},
		{"where", "string", `Only items for which a condition holds, such as output.label == "bug".`},
		{"unreviewed", "boolean", "Only items that no person has corrected or accepted."},
		{"order", "string", "row, which is the default, or confidence for the least sure first."},
	}
)

func (s *Server) endpoints() []endpoint {
	const get, post, del = http.MethodGet, http.MethodPost, http.MethodDelete
	const dataset, batch, item = "/datasets/{id}", "/batches/{id}", "/batches/{id}/items/{item_key}"
	all := []endpoint{
		{method: get, path: "/openapi.json", id: "getOpenAPI", summary: "Get this document", reply: map[string]any{},
			handle: func(*call) (any, error) { return describeAPI(s.endpoints()), nil }},
		{method: get, path: "/models", id: "listModels", summary: "List the profiles, and the models whose keys the server has", reply: []Model{},
			handle: func(*call) (any, error) { return s.usableModels(), nil }},

		{method: post, path: "/datasets", id: "importDataset", summary: "Upload a table, a zip or documents, as the body or as the fields \"file\" of a form",
			query: importOptions, body: media{"application/octet-stream", "multipart/form-data"}, reply: datasets.Dataset{}, creates: true, handle: s.importDataset},
		{method: get, path: "/datasets", id: "listDatasets", summary: "List dataset versions, newest first", query: paging, reply: []datasets.Version{}, handle: s.listDatasets},
		{method: get, path: dataset, id: "getDataset", summary: "Get a version's schema, sample and errors", reply: datasets.Dataset{}, handle: byID(s.svc.Datasets.Get)},
		{method: del, path: dataset, id: "deleteDataset", summary: "Delete a version that no batch uses", reply: upkeep.Deleted{}, handle: byID(s.svc.Upkeep.DeleteDataset)},
		{method: post, path: dataset + "/preview", id: "previewPrompt", summary: "Render a prompt for one row", body: preview{}, reply: preflight.SamplePrompt{}, handle: s.previewPrompt},

		{method: post, path: "/preflight", id: "preflight", summary: "Check a job and forecast its cost, without calling a model",
			query: jobOptions, body: job.Job{}, reply: preflight.Preflight{}, handle: func(c *call) (any, error) { return s.checkJob(c) }},
		{method: post, path: "/batches", id: "createBatch", summary: "Store a job as a batch that is ready, or find the batch that it already is",
			query: jobOptions, body: job.Job{}, reply: job.Batch{}, creates: true, handle: s.createBatch},
		{method: get, path: "/batches", id: "listBatches", summary: "List batches, newest first", query: paging, reply: []job.Batch{}, handle: s.listBatches},
		{method: get, path: batch, id: "getBatch", summary: "Get a batch, with its history", reply: job.Batch{}, handle: byID(s.svc.Batches.Show)},
		{method: del, path: batch, id: "deleteBatch", summary: "Delete a batch, and its data unless another batch uses that",
			query: []parameter{{"keep_dataset", "boolean", "Keep the dataset version."}}, reply: upkeep.Deleted{}, handle: s.deleteBatch},
		{method: get, path: batch + "/definition", id: "getDefinition", summary: "Get the job that would make a batch again, with its present run settings", reply: job.Job{}, handle: s.getDefinition},
		{method: get, path: batch + "/events", id: "watchBatch", summary: "Receive the batch whenever it changes, at most once a second", reply: media{eventStream}, handle: s.watchBatch},
		{method: get, path: batch + "/submissions", id: "listSubmissions", summary: "List what a provider's batch service holds of a batch", reply: []batches.Submission{}, handle: byID(s.svc.Batches.Submissions)},
		{method: get, path: batch + "/report", id: "getReport", summary: "Get failures, latency and usage, from all of a batch's calls", reply: results.Report{}, handle: byID(s.svc.Results.Report)},
		{method: get, path: batch + "/export", id: "exportBatch", summary: "Download the rows, or some of them", reply: exportTypes(), handle: s.exportBatch,
			query: append([]parameter{
				{"format", "string", "jsonl, which is the default, csv, xlsx, parquet, or parquet-ready as a zip of its two files."},
				{"columns", "string", "The columns to write, with commas between, as in: id,output_*"},
				{"explode", "string", "A list in the answer, each of whose elements gets a line."},
			}, itemFilters...)},

		{method: get, path: batch + "/items", id: "listItems", summary: "List items", query: slices.Concat(itemFilters, paging), reply: []job.Item{}, handle: s.listItems},
		{method: get, path: item, id: "getItem", summary: "Get an item with its attempts, by a unique prefix of its key", reply: results.ItemRecord{}, handle: s.getItem},
		{method: get, path: item + "/artifacts/{name...}", id: "getArtifact", summary: "Download one of an item's files, such as agent_outputs/answer.md", reply: media{"application/octet-stream"}, handle: s.getArtifact},

		{method: get, path: batch + "/score", id: "scoreBatch", summary: "Score answers against a column of right ones", reply: results.Score{}, handle: s.scoreBatch,
			query: append(slices.Clone(labelling), parameter{"limit", "integer", "How many of the rows that disagree to list, from 1 to 1000. The default is 100."})},
		{method: get, path: "/compare", id: "compareBatches", summary: "Set batches over one dataset version side by side", reply: results.Comparison{},
			query: append(slices.Clone(labelling), parameter{"batch_id", "array", "A batch's id. Give two or more."}),
			handle: func(c *call) (any, error) {
				return s.svc.Results.Compare(c.Context(), c.in.Values["batch_id"], c.in.Get("field"), c.in.Get("gold"))
			}},
		{method: get, path: "/workers", id: "listWorkers", summary: "List the hosts of a Postgres store that are alive, and what they hold", reply: []upkeep.Worker{},
			handle: func(c *call) (any, error) { return s.svc.Upkeep.Workers(c.Context()) }},
	}
	for _, action := range commandActions {
		all = append(all, endpoint{
			method: post, path: batch + "/" + string(action.name), id: string(action.name) + "Batch", summary: action.summary,
			body: command{}, reply: job.Batch{}, handle: func(c *call) (any, error) { return s.applyCommand(c, action.name) },
		})
	}
	return append(all, s.reviewEndpoints()...)
}

func byID[T any](find func(context.Context, string) (T, error)) func(*call) (any, error) {
	return func(c *call) (any, error) { return find(c.Context(), c.PathValue("id")) }
}
