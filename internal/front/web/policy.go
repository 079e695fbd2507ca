package web

import (
	"context"
	"slices"
	"strings"

	"github.com/tranche/tranche/internal/address"
	"github.com/tranche/tranche/internal/control/preflight"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/spec/job"
)

// Allowances say what a job that is sent over HTTP may name. Each gives whoever
// has the token some of the powers of the server's own user.
type Allowances struct {
	Paths, Addresses, Commands, Approvals bool
}

// parseJob reads a job's text. It opens no file unless paths are allowed.
func (s *Server) parseJob(data []byte) (*job.Job, error) {
	dir := ""
	if s.options.Allow.Paths {
		dir = s.options.WorkDir
	}
	return job.Parse("job", data, dir)
}

// preflight is the one way in for a job, whether it came as a form or as text.
func (s *Server) preflight(ctx context.Context, request preflight.Request) (*preflight.Preflight, error) {
	if err := s.permit(request.Job); err != nil {
		return nil, err
	}
	request.WorkDir = s.options.WorkDir
	return s.svc.Preflight.Check(ctx, request)
}

// unlessOthersWork drops the lack of a key here, if another host of a cluster may have it.
func (s *Server) unlessOthersWork(ctx context.Context, lacking error) error {
	if lacking == nil {
		return nil
	}
	if workers, err := s.svc.Upkeep.Workers(ctx); err != nil || len(workers) > 1 {
		return err
	}
	return problem.New(problem.InvalidConfig, "this server cannot run the job: %w. To add a key, see `tranche models`", lacking)
}

func (s *Server) permit(j *job.Job) error {
	paths, commands, approvals := s.powersOf(j)
	var addresses []string
	if j.Dataset != nil && address.Is(j.Dataset.Source) {
		addresses = []string{"dataset"}
	}
	for _, power := range []struct {
		allowed    bool
		fields     []string
		what, flag string
	}{
		{s.options.Allow.Addresses, addresses, "an address", "--allow-addresses"},
		{s.options.Allow.Paths, paths, "a path on the server", "--allow-paths"},
		{s.options.Allow.Commands, commands, "a command", "--allow-commands"},
		{s.options.Allow.Approvals, approvals, "an approval", "--allow-approvals"},
	} {
		if power.allowed || len(power.fields) == 0 {
			continue
		}
		instead := ""
		if power.fields[0] == "dataset" {
			instead = ". Upload the data, and give its dataset_version_id"
		}
		return problem.New(forbidden, "%s: a job sent over HTTP cannot name %s unless tranche serve was started with %s%s", power.fields[0], power.what, power.flag, instead)
	}
	return nil
}

// powersOf lists the fields of a job that need each allowance.
func (s *Server) powersOf(j *job.Job) (paths, commands, approvals []string) {
	note := func(fields *[]string, field string, present bool) {
		if present {
			*fields = append(*fields, field)
		}
	}
	note(&paths, "dataset", j.Dataset != nil && !j.Dataset.IsVersion() && (j.Dataset.Source == "" || address.File(j.Dataset.Source) != ""))
	note(&paths, "workspace", j.Workspace != nil)
	note(&paths, "repo", j.Repo != nil)
	// A variable can make git, or any other program, run a command.
	note(&commands, "workspace.env", j.Workspace != nil && len(j.Workspace.Env) > 0)
	note(&commands, "repo.worktree_envs", j.Repo != nil && slices.ContainsFunc(j.Repo.WorktreeEnvs, func(env map[string]string) bool { return len(env) > 0 }))
	for _, step := range slices.Concat([]job.Step{{Ask: j.Ask}}, j.Steps, j.OnFailure) {
		note(&paths, "attachments", len(step.Attachments) > 0)
		note(&commands, "run", step.Run != "")
		note(&commands, "pass_env", len(step.PassEnv) > 0)
		note(&commands, "commit", step.Commit != "")
		note(&commands, "allowed_tools", slices.ContainsFunc(slices.Concat(step.AllowedTools, step.ApprovedTools), s.runsProgram))
		note(&approvals, "approved_tools", len(step.ApprovedTools) > 0)
	}
	return paths, commands, approvals
}

// runsProgram counts MCP servers, which are started to list their tools even if no call is approved.
func (s *Server) runsProgram(tool string) bool {
	for server := range s.svc.Config.MCPServers {
		if tool == server || strings.HasPrefix(tool, server+".") {
			return true
		}
	}
	_, declared := s.svc.Config.Tools[tool]
	return declared || tool == "shell"
}
