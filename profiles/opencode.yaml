# opencode. docs/profiles/opencode.md gives each rule's reason.
profile: opencode
extends: defaults/generic

filesystem:
  allow_read:
    - ${env:OPENCODE_CONFIG}
    - ~/.claude/{skills,CLAUDE.md}
    - /Library/Application Support/opencode/**

  allow_write:
    - path: ~/.local/share/opencode/**
      except: ['~/.local/share/opencode/{opencode*.db*,storage,aixgate/*}']
    - ~/.local/share/opencode/aixgate/${CWD_SLUG}/**
    - ~/.{config,local/state}/opencode/**
    - ${PROJECT_CACHE}/opencode/**

  direct:
    - ~/.local/share/opencode/aixgate/${CWD_SLUG}

  protect:
    - path: ~/.local/{share,state}/opencode/*
      hold: true
      # Its working state. Anything else that it keeps there may run, or instruct the model, in other projects.
      except:
        - ~/.local/share/opencode/{aixgate,log,snapshot,tool-output,plans,repos,worktree,bin,auth.json,mcp-auth.json}
        - ~/.local/state/opencode/{locks,{model,kv,session,plugin-meta}.json,{frecency,prompt-history,prompt-stash}.jsonl}
        - ~/.local/{share,state}/opencode/{*.tmp,*.tmp.*}
    # A login of the type `wellknown` makes each start fetch settings, which can name commands.
    - {path: ~/.local/share/opencode/auth.json, except_keys: ['*.{refresh,access,expires,accountId}'], hold: true}
    - {path: ~/.config/opencode/*, except: [~/.config/opencode/.gitignore]}
    - ~/.local/share/opencode/bin/*
    - {path: ~/.local/share/opencode/snapshot/*/*/hooks/*, except: ['**/hooks/*.sample']}

env:
  pass_through:
    - '{OPENCODE,OPENAI,ANTHROPIC}_*'
    - '{GEMINI,GOOGLE_GENERATIVE_AI,OPENROUTER,DEEPSEEK,GROQ,MISTRAL,XAI,AZURE}_API_KEY'
    - '{AWS_REGION,AWS_BEARER_TOKEN_BEDROCK,OTEL_*,npm_config_offline}'
  inject:
    OPENCODE_DB: ${HOME}/.local/share/opencode/aixgate/${CWD_SLUG}/opencode.db
    OPENCODE_DISABLE_AUTOUPDATE: '1'
    XDG_CACHE_HOME: ${PROJECT_CACHE}
