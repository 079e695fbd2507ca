# Each prompt gets an agent with the file tools and its own copy of notes/.
# It needs git, and a model: tranche --config research.yaml -m PROVIDER/MODEL
# Answers, and a patch of what each agent changed, go under run_outputs/.
batch:
  prompts_file: prompts.txt
  max_concurrency: 3
  continue_on_error: true
app:
  workspace:
    source_root: notes
    init_mode: copy
