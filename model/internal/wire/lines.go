package wire

import (
	"bufio"
	"bytes"
	"context"
	"net/http"

	"github.com/tidwall/gjson"
)

// Lines sends a request whose reply is a file of JSON objects, one to a line,
// and streams them to visit until that returns false or an error.
func (c *Client) Lines(ctx context.Context, request *http.Request, visit func(file *Reply, line gjson.Result) (bool, error)) error {
	file, response, err := c.open(ctx, request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if !file.OK() {
		body, _ := readAll(response.Body, response.ContentLength) // The status alone classes a refusal whose body is lost.
		file.Body = file.secrets.scrubLong(body)
		return file.Refusal(parse(file.Body))
	}
	lines := bufio.NewScanner(response.Body)
	lines.Buffer(nil, maxReply)
	for lines.Scan() && lines.Err() == nil {
		if len(bytes.TrimSpace(lines.Bytes())) == 0 {
			continue
		}
		line := parse(file.secrets.scrubLong(lines.Bytes()))
		if !line.IsObject() {
			return file.Broken("a line of the results is not a JSON object")
		}
		if more, err := visit(&file, line); !more || err != nil {
			return err
		}
	}
	if lines.Err() != nil {
		return file.Broken("the results were cut off: " + lines.Err().Error())
	}
	return nil
}

// Inner is the reply to one request of a batch, which lies inside this one.
func (r *Reply) Inner(status int, body string) *Reply {
	return &Reply{Status: status, Body: []byte(body), secrets: r.secrets}
}
