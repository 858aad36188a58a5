# Goose. UNTESTED. docs/profiles/agents.md has its limits.
profile: goose
extends: defaults/generic

filesystem:
  allow_write:
    - ~/.{config,local/share,local/state}/goose/**

  protect:
    - path: ~/.{config,local/share,local/state}/goose/*
      hold: true
      # Its working state. Anything else that it keeps there may run, or instruct the model, in other projects.
      except:
        - ~/.local/share/goose/{sessions,projects.json}
        - ~/.local/state/goose/{logs,history.txt}
        - ~/.{config,local/share,local/state}/goose/{*.lock,*.tmp,.tmp*}/**
        # This has a rule of its own.
        - ~/.config/goose/config.yaml
    - {path: ~/.config/goose/config.yaml, except_keys: [GOOSE_MODEL], hold: true}

env:
  pass_through:
    - '{GOOSE,OPENAI,ANTHROPIC}_*'
    - '{{GOOGLE,OPENROUTER,GROQ,XAI}_API_KEY,OLLAMA_HOST}'
  strip:
    # The first would move its settings. The second is a database's password, for another program of this name.
    - GOOSE_{PATH_ROOT,DBSTRING}
  inject:
    # The desktop's keyring is out of reach.
    GOOSE_DISABLE_KEYRING: '1'
