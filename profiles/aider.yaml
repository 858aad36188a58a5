# Aider. docs/profiles/agents.md has its limits.
profile: aider
extends: defaults/generic

filesystem:
  allow_read:
    - ~/.aider.{conf.yml,model.settings.yml,model.metadata.json}

  # Aider's own key, which the rule for `*.env` would mask.
  reveal:
    - ~/.aider/oauth-keys.env

  allow_write:
    - ~/.aider/**

  protect:
    # It loads oauth-keys.env into its environment, where a variable can name a command.
    - {path: ~/.aider/*, except: ['~/.aider/{caches,analytics.json,installs.json}'], hold: true}
    # They name lint and test commands, and where requests go.
    - {path: '**/.aider.{conf.yml,model.settings.yml}', hold: true}

env:
  pass_through:
    - '{AIDER,LITELLM,OPENAI,ANTHROPIC}_*'
    - '{GEMINI,OPENROUTER,DEEPSEEK,GROQ,MISTRAL,XAI,COHERE,AZURE,OLLAMA,LM_STUDIO}_API_{KEY,BASE,VERSION}'
