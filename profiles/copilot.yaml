# GitHub Copilot CLI. docs/profiles/more-agents.md gives each rule's reason.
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
    - path: ~/.copilot/{config,settings}.json
      hold: true
      except_keys: [firstLaunchAt, banner, theme, model, effortLevel, contextTier, askedSetupTerminals]
    - {path: ~/.copilot/installed-plugins/*, hold: true}

env:
  pass_through:
    - '{COPILOT_*,GH_HOST,OTEL_*}'
  inject:
    COPILOT_AUTO_UPDATE: 'false'
    COPILOT_CACHE_HOME: ${PROJECT_CACHE}/copilot
