# OpenAI's Codex CLI. docs/profiles/codex.md gives each rule's reason.
profile: codex
extends: defaults/generic

filesystem:
  allow_write:
    - {path: ~/.codex/**, except: [~/.codex/*.sqlite*, ~/.codex/memories/*, ~/.codex/aixgate/*]}
    - ~/.codex/aixgate/${CWD_SLUG}/**

  direct:
    - ~/.codex/aixgate/${CWD_SLUG}

  protect:
    - path: ~/.codex/config.toml
      except_keys: [model, model_reasoning_effort, personality, service_tier, notice, tui, projects.*.trust_level]
    - ~/.codex/{.env,hooks.json,hooks,rules,plugins,packages,prompts,AGENTS.md,AGENTS.override.md,*.config.toml}
    - {path: ~/.codex/skills/*, except: [~/.codex/skills/.system]}

env:
  pass_through:
    - OPENAI_*
    - CODEX_{API_KEY,ACCESS_TOKEN,OSS_BASE_URL,OSS_PORT}
    - AZURE_OPENAI_API_KEY
  inject:
    CODEX_SQLITE_HOME: ${HOME}/.codex/aixgate/${CWD_SLUG}
