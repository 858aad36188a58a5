# Cursor's command-line agent. UNTESTED. docs/profiles/cursor.md gives each rule's reason.
profile: cursor
extends: defaults/generic

filesystem:
  allow_read:
    - ~/.local/share/cursor-agent/**

  allow_write:
    - ~/.{cursor,config/cursor}/**

  protect:
    - ~/.{cursor,config/cursor}/{mcp.json,hooks.json,hooks,extensions,commands,rules,skills,plugins,argv.json}

exec:
  default: allow
  allow:
    - ~/.local/share/cursor-agent/**

env:
  pass_through:
    - CURSOR_*
