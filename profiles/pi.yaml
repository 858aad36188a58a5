# The coding agent pi. docs/profiles/agents.md has its limits.
profile: pi
extends: defaults/generic

filesystem:
  allow_write:
    # Other projects' transcripts hold whatever those sessions read.
    - {path: ~/.pi/agent/**, except: [~/.pi/agent/sessions/*]}
    - ~/.pi/agent/sessions/-${CWD_SLUG}--/**

  protect:
    - path: ~/.pi/agent/*
      hold: true
      # Its working state. Anything else that it keeps there may run, or instruct the model, in other projects.
      except:
        - ~/.pi/agent/{sessions,models-store.json}
        - ~/.pi/agent/{*.log,*.lock,*.tmp,*.tmp.*}/**
        # These have rules of their own.
        - ~/.pi/agent/{settings.json,auth.json}
    # It names packages and extensions.
    - path: ~/.pi/agent/settings.json
      hold: true
      except_keys: [defaultProvider, defaultModel, defaultThinkingLevel, theme, lastChangelogVersion]
    # It runs a key that starts with `!` as a command.
    - {path: ~/.pi/agent/auth.json, except_keys: ['*.{refresh,access,expires,accountId}'], hold: true}

env:
  pass_through:
    - '{PI,OPENAI,AZURE_OPENAI,ANTHROPIC}_*'
    - '{GEMINI,OPENROUTER,DEEPSEEK,GROQ,CEREBRAS,MISTRAL,XAI,ZAI,KIMI,MINIMAX,AI_GATEWAY,OPENCODE}_API_KEY'
    - '{AWS_REGION,AWS_BEARER_TOKEN_BEDROCK}'
  inject:
    PI_CODING_AGENT_SESSION_DIR: ${HOME}/.pi/agent/sessions/-${CWD_SLUG}--
