# GitHub Copilot CLI. docs/profiles/agents.md has its limits.
profile: copilot
extends: defaults/generic

filesystem:
  allow_read:
    - ${env:OTEL_EXPORTER_OTLP_CERTIFICATE}
    - ${env:OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE}
    - ${env:OTEL_EXPORTER_OTLP_CLIENT_KEY}

  reveal:
    - ${env:OTEL_EXPORTER_OTLP_CLIENT_KEY}

  allow_write:
    # The database holds other projects' transcripts, and `ide` the editor's token.
    - {path: ~/.copilot/**, except: [~/.copilot/session-store.db*, ~/.copilot/ide/*]}

  protect:
    - path: ~/.copilot/*
      hold: true
      # Its working state. Anything else that it keeps there may run, or instruct the model, in other projects.
      except:
        - ~/.copilot/{session-state,logs,ide,command-history-state.json,mcp-oauth-config}
        - ~/.copilot/{*.lock,*.tmp,*.tmp.*}/**
        # These have rules of their own.
        - ~/.copilot/{config.json,settings.json,installed-plugins}
    # They name hooks and trusted folders.
    - path: ~/.copilot/{config,settings}.json
      hold: true
      except_keys: [firstLaunchAt, banner, theme, model, effortLevel, contextTier, askedSetupTerminals]
    - {path: ~/.copilot/installed-plugins/*, hold: true}

env:
  pass_through:
    # GH_TOKEN and GITHUB_TOKEN stay out, as they open the user's repositories too.
    - '{COPILOT_*,GH_HOST,OTEL_*}'
  inject:
    COPILOT_AUTO_UPDATE: 'false'
    # It unpacks its code into its cache, so each project gets a copy.
    COPILOT_CACHE_HOME: ${PROJECT_CACHE}/copilot
