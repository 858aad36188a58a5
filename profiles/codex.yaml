# OpenAI's Codex CLI. docs/profiles/agents.md has its limits.
profile: codex
extends: defaults/generic

filesystem:
  allow_read:
    - ${env:CODEX_CA_CERTIFICATE}
    # A company's settings on macOS.
    - /Library/Managed Preferences/{,*/}com.openai.codex.plist
    - '{~,}/Library/Preferences/com.openai.codex.plist'

  allow_write:
    # Its databases and memories hold threads from every project.
    - {path: ~/.codex/**, except: [~/.codex/*.sqlite*, ~/.codex/memories/*, ~/.codex/aixgate/*]}
    - ~/.codex/aixgate/${CWD_SLUG}/**

  # Each project has databases of its own, which two sessions can share only in a direct folder.
  direct:
    - ~/.codex/aixgate/${CWD_SLUG}

  protect:
    - path: ~/.codex/*
      hold: true
      # Its working state. Anything else that it keeps there may run, or instruct the model, in other projects.
      except:
        - ~/.codex/{aixgate,sessions,archived_sessions,shell_snapshots,thread-writer-locks,memories,generated_images}
        - ~/.codex/{auth.json,.credentials.json,history.jsonl,session_index.jsonl,version.json,installation_id}
        - ~/.codex/{log,cache,tmp,.tmp*,*.tmp,*.lock,*_cache.json,.*_migration}/**
        # These have rules of their own.
        - ~/.codex/{config.toml,skills}
    # It names servers and commands. The free keys are those that the interactive program saves.
    - path: ~/.codex/config.toml
      hold: true
      except_keys: [model, model_reasoning_effort, personality, service_tier, notice, tui, projects.*.trust_level]
    # It unpacks its own skills into .system as it starts.
    - {path: ~/.codex/skills/*, except: [~/.codex/skills/.system], hold: true}
    # It renews these unasked, so holding them would leave something to review after every run.
    - ~/.codex/{plugins,packages}

env:
  pass_through:
    - OPENAI_*
    - CODEX_{HOME,API_KEY,ACCESS_TOKEN,OSS_BASE_URL,OSS_PORT,CA_CERTIFICATE}
    - '{AZURE_OPENAI_API_KEY,AWS_REGION,AWS_BEARER_TOKEN_BEDROCK,OTEL_*}'
  inject:
    CODEX_SQLITE_HOME: ${HOME}/.codex/aixgate/${CWD_SLUG}
