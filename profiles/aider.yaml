# Aider. docs/profiles/aider.md gives each rule's reason.
profile: aider
extends: defaults/generic

filesystem:
  allow_read:
    - ~/.aider.{conf.yml,model.settings.yml,model.metadata.json}

  allow_write:
    - ~/.aider/**

  protect:
    - ~/.aider/oauth-keys.env
    - '**/.aider.{conf.yml,model.settings.yml}'

env:
  pass_through:
    - '{AIDER,LITELLM,OPENAI,ANTHROPIC}_*'
    - '{GEMINI,OPENROUTER,DEEPSEEK,GROQ,MISTRAL,XAI,COHERE,AZURE,OLLAMA,LM_STUDIO}_API_{KEY,BASE,VERSION}'
