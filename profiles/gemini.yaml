# Google's Gemini CLI. docs/profiles/agents.md has its limits.
profile: gemini
extends: defaults/generic

filesystem:
  allow_read:
    # A company's settings.
    - /Library/Application Support/GeminiCli/**
    - ${env:GEMINI_CLI_SYSTEM_SETTINGS_PATH}
    - ${env:GEMINI_CLI_SYSTEM_DEFAULTS_PATH}

  allow_write:
    - ~/.gemini/**

  protect:
    - path: ~/.gemini/*
      hold: true
      # Its working state. Anything else that it keeps there may run, or instruct the model, in other projects.
      except:
        - ~/.gemini/{tmp,history,installation_id,projects.json,state.json,settings.json}
        - ~/.gemini/{oauth_creds,google_accounts,gemini-credentials,mcp-oauth-tokens,a2a-oauth-tokens}.json
        - ~/.gemini/{*.lock,*.tmp,*.tmp.*}/**
    # It names servers, hooks and tool commands. The free keys are those that its dialogs save.
    - path: ~/.gemini/settings.json
      hold: true
      except_keys: [security.auth.selectedType, ui, model.name, general.vimMode, general.sessionRetention]
    # It keeps a copy of ripgrep here, and runs it outside too.
    - ~/.gemini/tmp/bin/*

env:
  pass_through:
    - '{GEMINI,OTEL}_*'
    - GOOGLE_{API_KEY,GEMINI_BASE_URL,VERTEX_BASE_URL,CLOUD_PROJECT,CLOUD_LOCATION,GENAI_*}
  strip:
    # Its own sandbox needs Docker or Podman, which are out of reach.
    - GEMINI_SANDBOX
