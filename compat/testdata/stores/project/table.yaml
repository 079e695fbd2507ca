dataset: {source: table.csv, identity_field: id}
model: demo
prompt_template: Classify {text}
output_schema: "label: billing|bug|other, reason"
concurrency: 1
