package batch

import (
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/tidwall/gjson"

	"github.com/tranche/tranche/internal/provider/batchapi"
	"github.com/tranche/tranche/internal/text"
	"github.com/tranche/tranche/model"
	"github.com/tranche/tranche/model/internal/wire"
)

// Decoder reads a line of results. Of the request, only the number of messages
// and whether there were tools are true. It returns a Result with no ID.
type Decoder func(request *model.Request, file *wire.Reply, line gjson.Result) batchapi.Result

// Outcome is the Result of a request that was run.
func Outcome(response *model.Response, err error) batchapi.Result {
	fault, _ := errors.AsType[*model.Error](err)
	return batchapi.Result{Response: response, Err: fault}
}

// Results streams the files that locate returns, once it says that the submission has ended.
func (s Service) Results(ctx context.Context, shape Shape, locate func() (batchapi.Status, []Call, error), decode Decoder) iter.Seq2[batchapi.Result, error] {
	return func(yield func(batchapi.Result, error) bool) {
		status, files, err := locate()
		if err == nil && !status.Ended {
			err = fmt.Errorf("the submission %s has not ended", status.ID)
		}
		for i := 0; err == nil && i < len(files); i++ {
			wanted := true
			err = s.lines(ctx, files[i], func(file *wire.Reply, line gjson.Result) (bool, error) {
				_, id, request, ok := parseID(line.Get(shape.IDField).Str)
				if !ok {
					return false, file.Broken(fmt.Sprintf("a result has an id that was never sent: %q", text.Line(line.Raw, 100)))
				}
				result := decode(request, file, line)
				result.ID = id
				wanted = yield(result, nil)
				return wanted, nil
			})
			if !wanted {
				return
			}
		}
		if err != nil {
			yield(batchapi.Result{}, unbilled(gone(err)))
		}
	}
}

// Token returns the token in the first id of a file of results, or "" if that is another program's.
func (s Service) Token(ctx context.Context, shape Shape, file Call) (token string, err error) {
	var read bool
	err = s.lines(ctx, file, func(_ *wire.Reply, line gjson.Result) (bool, error) {
		token, _, _, _ = parseID(line.Get(shape.IDField).Str)
		read = true
		return false, nil
	})
	if err == nil && !read {
		err = &model.Error{Fault: model.Transient, Message: "an ended submission has no results"}
	}
	return token, unbilled(gone(err))
}
