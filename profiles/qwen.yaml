# Qwen Code. docs/profiles/agents.md has its limits.
profile: qwen
extends: defaults/generic

filesystem:
  allow_read:
    # A company's settings on macOS.
    - /Library/Application Support/QwenCode/**

  allow_write:
    # The usual folders hold every project's chats, so QWEN_RUNTIME_DIR names one for this project.
    - {path: ~/.qwen/**, except: ['~/.qwen/{projects,tmp,debug,history,file-history,todos,ide,aixgate}/*']}
    - ~/.qwen/aixgate/${CWD_SLUG}/**

  protect:
    - path: ~/.qwen/*
      hold: true
      # Its working state. Anything else that it keeps there may run, or instruct the model, in other projects.
      except:
        - ~/.qwen/{aixgate,usage,usage_record.jsonl,installation_id,oauth_creds.json,mcp-oauth-tokens.json,tip_history.json}
        - ~/.qwen/{.*-cleanup*,*.lock,*.tmp,*.tmp.*}/**
        # These have rules of their own.
        - ~/.qwen/{settings.json,skills,extensions,extension-store}
    # It names servers and hooks.
    - path: ~/.qwen/settings.json
      hold: true
      except_keys: [$version, security.auth.selectedType, ui, model.name, general.vimMode]
    - {path: '~/.qwen/{skills,extensions}/*', hold: true}
    - {path: ~/.qwen/extension-store/*, except: ['~/.qwen/extension-store/lock*/**'], hold: true}

env:
  pass_through:
    - '{QWEN,OPENAI,ANTHROPIC,DASHSCOPE}_*'
    - '{BAILIAN_CODING_PLAN,GEMINI}_API_KEY'
  strip:
    # Its own sandbox cannot start inside.
    - QWEN_SANDBOX
  inject:
    QWEN_RUNTIME_DIR: ${HOME}/.qwen/aixgate/${CWD_SLUG}
