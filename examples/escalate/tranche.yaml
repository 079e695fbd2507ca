profiles:
  cheap: {provider: openai, model: gpt-5-nano}
  strong: {provider: openai, model: gpt-5}
