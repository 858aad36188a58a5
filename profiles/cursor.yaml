# Cursor's command-line agent. UNTESTED. docs/profiles/agents.md has its limits.
profile: cursor
extends: defaults/generic

filesystem:
  allow_read:
    # The program, with its own Node and ripgrep.
    - ~/.local/share/cursor-agent/**

  allow_write:
    - ~/.{cursor,config/cursor}/**

  protect:
    - path: ~/.{cursor,config/cursor}/*
      hold: true
      # Its working state. Anything else that it keeps there may run, or instruct the model, in other projects.
      except:
        - ~/.{cursor,config/cursor}/{chats,projects,auth.json,cli-config.json,prompt_history.json,agent-cli-state.json}
        - ~/.{cursor,config/cursor}/{*-cache.json,*.lock,*.tmp,*.tmp.*}/**
    # These approve commands and servers, for the editor too.
    - {path: '~/.{cursor,config/cursor}/cli-config.json', keys: [permissions, approvalMode, sandbox, statusLine], hold: true}
    - {path: ~/.cursor/projects/*/mcp-approvals.json, hold: true}

exec:
  default: allow
  allow:
    - ~/.local/share/cursor-agent/**

env:
  pass_through:
    - CURSOR_*
