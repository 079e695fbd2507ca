batch_id: steps
dataset: steps.csv
model: demo
concurrency: 1
steps:
  - {name: sort, prompt_template: "Classify {text}", output_schema: "label: billing|bug|other"}
  - {name: judge, check: label != nil}
  - {name: reply, prompt_template: "Answer {text}, which is about {label}", save_as: reply}
