# Google's Gemini CLI. docs/profiles/gemini.md gives each rule's reason.
profile: gemini
extends: defaults/generic

filesystem:
  allow_read:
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
    - path: ~/.gemini/settings.json
      hold: true
      except_keys: [security.auth.selectedType, ui, model.name, general.vimMode, general.sessionRetention]
    - ~/.gemini/tmp/bin/*

env:
  pass_through:
    - '{GEMINI,OTEL}_*'
    - GOOGLE_{API_KEY,GEMINI_BASE_URL,VERTEX_BASE_URL,CLOUD_PROJECT,CLOUD_LOCATION,GENAI_*}
  strip:
    - GEMINI_SANDBOX
