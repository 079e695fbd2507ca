# Run it with: tranche run -f job.yaml -o results.csv
title: Sort support tickets
dataset:
  source: tickets.csv
  identity_field: id

# demo answers offline, with placeholders. For real answers, write
# provider/model or the name of a profile from tranche.yaml.
model: demo
system_prompt: You sort the tickets of a software company's help desk.
prompt_template: Classify this ticket and give a short reason. {text}
output_schema: "label: billing|bug|other, reason"

# Run settings can be changed at any time without starting again.
global_budget:
  tokens: 1000000
