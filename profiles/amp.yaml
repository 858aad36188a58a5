# Amp. UNTESTED. docs/profiles/agents.md has its limits.
profile: amp
extends: defaults/generic

filesystem:
  allow_read:
    - ~/.amp/{bin,package}/**
    - ~/.config/AGENTS.md
    - ~/.{claude,config/agents}/skills/**
    - ${env:AMP_SETTINGS_FILE}
    - /Library/Application Support/ampcode/**

  allow_write:
    # `ide` leads to the editor, which would act outside the sandbox.
    - {path: '~/.{config,local/share,local/state}/amp/**', except: [~/.local/share/amp/ide/*]}
    - ~/.amp/file-changes/**

  protect:
    - path: ~/.{config,local/share,local/state}/amp/*
      hold: true
      # Its working state. Anything else that it keeps there may run, or instruct the model, in other projects.
      except:
        - ~/.local/{share,state}/amp/{threads,ide,logs,secrets.json,session.json,device-id.json,history.jsonl}
        - ~/.{config,local/share,local/state}/amp/{*.lock,*.tmp,*.tmp.*}/**

env:
  pass_through:
    - AMP_*
  inject:
    # Its own program is read-only.
    AMP_SKIP_UPDATE_CHECK: '1'
