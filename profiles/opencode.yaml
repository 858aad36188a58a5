# opencode. docs/profiles/agents.md has its limits.
profile: opencode
extends: defaults/generic

filesystem:
  allow_read:
    - ${env:OPENCODE_CONFIG}
    # It shares these with Claude Code.
    - ~/.claude/{skills,CLAUDE.md}
    # A company's settings on macOS.
    - /Library/Application Support/opencode/**

  allow_write:
    # Its usual database and storage hold every project's sessions.
    - path: ~/.local/share/opencode/**
      except: ['~/.local/share/opencode/{opencode*.db*,storage,aixgate/*}']
    - ~/.local/share/opencode/aixgate/${CWD_SLUG}/**
    - ~/.{config,local/state}/opencode/**
    # It downloads providers and language servers here.
    - ${PROJECT_CACHE}/opencode/**

  # Each project has a database of its own, which two sessions can share only in a direct folder.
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
    # Settings and plugins run at its next start. It writes .gitignore itself.
    - {path: ~/.config/opencode/*, except: [~/.config/opencode/.gitignore]}
    # It runs these programs and hooks outside too.
    - ~/.local/share/opencode/bin/*
    - {path: ~/.local/share/opencode/snapshot/*/*/hooks/*, except: ['**/hooks/*.sample']}

env:
  pass_through:
    - '{OPENCODE,OPENAI,ANTHROPIC}_*'
    - '{GEMINI,GOOGLE_GENERATIVE_AI,OPENROUTER,DEEPSEEK,GROQ,MISTRAL,XAI,AZURE}_API_KEY'
    - '{AWS_REGION,AWS_BEARER_TOKEN_BEDROCK,OTEL_*,npm_config_offline}'
  inject:
    OPENCODE_DB: ${HOME}/.local/share/opencode/aixgate/${CWD_SLUG}/opencode.db
    # Its own program is read-only.
    OPENCODE_DISABLE_AUTOUPDATE: '1'
    XDG_CACHE_HOME: ${PROJECT_CACHE}
