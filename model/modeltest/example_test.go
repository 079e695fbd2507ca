package modeltest_test

import (
	"context"
	"fmt"

	"github.com/tranche/tranche/model"
	"github.com/tranche/tranche/model/modeltest"
)

func ExampleScript() {
	fake := modeltest.Script(modeltest.Call("lookup", map[string]int{"id": 7}), modeltest.JSON(map[string]string{"label": "bug"}))
	request := &model.Request{Messages: []model.Message{{Role: model.User, Text: "Classify ticket 7."}}}

	first, _ := fake.Generate(context.Background(), request)
	second, _ := fake.Generate(context.Background(), request)
	_, err := fake.Generate(context.Background(), request)

	fmt.Println(first.Stop, first.Message.ToolCalls[0].Arguments)
	fmt.Println(second.Stop, second.Message.Text)
	fmt.Println(err, "of", len(fake.Requests()))
	// Output:
	// tool_use {"id":7}
	// done {"label":"bug"}
	// modeltest: the script has no response for call 3 of 3
}

func ExampleNew() {
	echo := modeltest.New(func(_ context.Context, request *model.Request) (*model.Response, error) {
		return modeltest.Text("You said: " + request.Messages[0].Text), nil
	})
	response, _ := echo.Generate(context.Background(), &model.Request{Messages: []model.Message{{Role: model.User, Text: "hello"}}})
	fmt.Println(response.Message.Text)
	// Output: You said: hello
}
