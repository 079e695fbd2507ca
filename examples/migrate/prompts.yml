en:
  edit:
    cached_prompts:
      - &rules |
        The code is moving off the deprecated package io/ioutil. Each of its functions has
        a successor in io or os. Behaviour must stay as it is, and no other change is wanted.
    prompt: |
      Migrate the file {path}.
      If an earlier try was sent back, this is why: {last_error}
    tools: [read_file, grep, edit_file]
    response_schema:
      summary: {type: string, description: One sentence on what changed}
  review:
    cached_prompts: [*rules]
    prompt: "Review this migration: {git_diff}"
    response_schema:
      approved: {type: boolean}
      feedback: {type: string, description: What must change before it can be approved}
