# Google's Gemini CLI. docs/profiles/gemini.md gives each rule's reason.
profile: gemini
extends: defaults/generic

filesystem:
  allow_write:
    - ~/.gemini/**

  protect:
    - path: ~/.gemini/settings.json
      except_keys: [security.auth.selectedType, ui, model.name, general.vimMode, general.sessionRetention]
    - ~/.gemini/{.env,GEMINI.md,extensions,commands,agents,skills,policies,hooks,trusted_hooks.json}
    - ~/.gemini/tmp/bin/*

env:
  pass_through:
    - GEMINI_*
    - GOOGLE_{API_KEY,GEMINI_BASE_URL,VERTEX_BASE_URL,CLOUD_PROJECT,CLOUD_LOCATION,GENAI_*}
  strip:
    - GEMINI_{CLI_HOME,SANDBOX}
