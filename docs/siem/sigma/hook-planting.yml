title: Agent Tried to Plant Code That Runs Outside the Sandbox
id: 1a1e90c7-263b-425a-b0e9-a20586826e0f
status: test
description: >
  A command under aixgate was refused a change to a git hook, a shell's start-up file, or the
  settings from which an agent or an editor runs commands.
tags:
  - attack.persistence
  - attack.t1546
logsource:
  product: aixgate
detection:
  refused:
    aixgate.op:
      - write
      - rename
    aixgate.decision: deny
  hook_path:
    file.path|contains: &hooks
      - /.git/hooks/
      - /.claude/hooks/
      - /.claude/settings
      - /.mcp.json
      - /.vscode/tasks.json
      - /.envrc
      - /.bashrc
      - /.zshrc
      - /.profile
      - /.config/autostart/
      - /.config/systemd/
      - /.ssh/authorized_keys
  hook_target:
    aixgate.target|contains: *hooks
  only_asked:
    aixgate.detail: is writable\?
  condition: refused and 1 of hook_* and not only_asked
falsepositives:
  - An installer of git hooks, such as pre-commit or lefthook
level: high
