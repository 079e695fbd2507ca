package job

import (
	"cmp"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/tranche/tranche/internal/spec/document"
	"github.com/tranche/tranche/internal/spec/expression"
	"github.com/tranche/tranche/internal/spec/schema"
	"github.com/tranche/tranche/internal/text"
)

func (d *Definition) validateSteps() error {
	if len(d.Steps) == 0 {
		return refuse(len(d.OnFailure) > 0, "on_failure", "needs steps; move the prompt into a step of its own")
	}
	paths := map[string]string{}
	for path, step := range d.allSteps {
		first, taken := paths[step.Name]
		paths[step.Name] = path
		err := cmp.Or(
			refuse(strings.TrimSpace(step.Name) == "", "name", "is missing; every step needs a name of its own"),
			refuse(taken, "name", "%q is already the name of %s; give each step its own", text.Clip(step.Name, 80), first),
			step.validateKind(),
			validateCondition("when", step.When),
			validateCondition("check", step.Check),
			step.validateAsk(),
			step.validateOutput(),
			step.validatePassEnv(),
			refuse(step.Kind() == CommitStep && d.Repo == nil, "commit", "needs a repository; add repo to the job"),
			document.Under("on_error", d.validateRewind(step, len(paths)-1)),
		)
		if err != nil {
			return document.Under(path, err)
		}
	}
	return cmp.Or(
		refuse(d.PromptTemplate != "", "prompt_template", "cannot be given together with steps; move it into a step"),
		refuse(d.OutputSchema != nil, "output_schema", "cannot be given together with steps; move it into the step whose answer it describes"),
	)
}

// validateKind asks for exactly one kind, and only for fields that fit it.
func (s *Step) validateKind() error {
	fitting := map[string][]string{"prompt_template": {"save_as"}, "run": {"save_as", "sandbox", "pass_env"}, "check": nil, "commit": nil}
	for _, field := range document.Fields(reflect.TypeFor[Ask]()) {
		fitting["prompt_template"] = append(fitting["prompt_template"], field.Name)
	}
	var kinds, others []string
	for _, field := range document.Fields(reflect.TypeFor[Step]()) {
		_, isKind := fitting[field.Name]
		switch value := reflect.ValueOf(s).Elem().FieldByIndex(field.Index); {
		case value.IsZero() || field.Name == "name" || field.Name == "when" || field.Name == "on_error":
		case !isKind:
			others = append(others, field.Name)
		case strings.TrimSpace(value.String()) == "":
			return document.Faultf(field.Name, "is blank; say what the step does")
		default:
			kinds = append(kinds, field.Name)
		}
	}
	switch name := text.Clip(s.Name, 80); {
	case len(kinds) == 0:
		return fmt.Errorf("step %q does nothing; give it one of prompt_template, run, check and commit", name)
	case len(kinds) > 1:
		return fmt.Errorf("step %q has %s; make each a step of its own", name, strings.Join(kinds, " and "))
	}
	for _, name := range others {
		if !slices.Contains(fitting[kinds[0]], name) {
			return document.Faultf(name, "does not apply to a %s step; remove it", s.Kind())
		}
	}
	return nil
}

// validateCondition checks what it can before the columns are known.
func validateCondition(path, condition string) error {
	if condition == "" {
		return nil
	}
	return document.Under(path, expression.CheckSyntax(condition))
}

func (s *Step) validateOutput() error {
	if s.OutputSchema != nil && s.SaveAs == "" {
		if fields, _ := schema.Fields(s.OutputSchema); fields == nil {
			return document.Faultf("output_schema", `has no fields to add to the record; give it "type": "object", or give the step save_as`)
		}
	}
	return refuse(s.SaveAs == "last_error" || s.SaveAs == "git_diff", "save_as", "%s is set by tranche; choose another name", s.SaveAs)
}

var variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

// validatePassEnv does not quote a faulty entry, which may well be the key itself.
func (s *Step) validatePassEnv() error {
	if at := slices.IndexFunc(s.PassEnv, func(name string) bool { return !variableName.MatchString(name) }); at >= 0 {
		return document.Faultf(document.Index("pass_env", at), "must be the name of a variable, such as ANTHROPIC_API_KEY, with no $ and no value")
	}
	return nil
}

// validateRewind takes the step's position among the steps and then those of on_failure.
func (d *Definition) validateRewind(step *Step, position int) error {
	if step.OnError == nil {
		return nil
	}
	if position >= len(d.Steps) {
		return document.Faultf("", "on_failure steps run once and cannot rewind; remove it")
	}
	names := make([]string, len(d.Steps))
	for i := range d.Steps {
		names[i] = d.Steps[i].Name
	}
	target := text.Clip(step.OnError.RewindTo, 80)
	at := slices.Index(names, step.OnError.RewindTo)
	return cmp.Or(
		refuse(target == "", "rewind_to", "is missing; name this step or an earlier one"),
		refuse(at < 0, "rewind_to", "there is no step %q; %s", target, text.Suggest(target, names[:position+1])),
		refuse(at > position, "rewind_to", "%q is a later step; name this step or an earlier one", target),
		refuse(step.OnError.Max < 1, "max", "must be 1 or more; say how often an item may be sent back"),
	)
}
