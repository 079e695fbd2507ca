# Keys never go in this file: tranche reads them from the environment.

# The model for jobs that name none.
# model: anthropic/MODEL

# What all batches in this folder's store may spend together.
# project_budget:
#   cost_usd: 50

# A profile names a model with its address, price and limits.
profiles:
  local:
    provider: openai
    model: local
    base_url: http://127.0.0.1:8080/v1
    price: {input: 0, output: 0}
