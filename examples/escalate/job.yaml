# Every ticket goes to the cheap model, and only those that it is unsure of to the
# strong one. Name the two models in tranche.yaml, then:
#
#   tranche run -f job.yaml -o labelled.csv
#
# Add -m demo to try it offline.
dataset: {source: ../tickets.csv, identity_field: id}
system_prompt: You sort the support tickets of a software company.
global_budget: {model_calls: 100}
steps:
  - name: triage
    model: cheap
    prompt_template: "Label this ticket, and say whether you are sure: {text}"
    output_schema: "label: billing|bug|other, sure: bool"
  - name: escalate
    when: not sure
    model: strong
    prompt_template: "Label this ticket. A first reader guessed {label}, but was not sure: {text}"
    output_schema: "label: billing|bug|other, reason"
