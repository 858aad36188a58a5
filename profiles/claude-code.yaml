# Claude Code. docs/profiles/claude-code.md gives each rule's reason.
profile: claude-code
extends: defaults/generic

filesystem:
  allow_read:
    - ~/.local/share/claude/versions/**
    - /opt/claude-code/**

  allow_write:
    - {path: ~/.claude/**, except: ['~/.claude/{projects,ide}/*']}
    - ~/.claude/projects/${CWD_SLUG}/**
    - ~/.claude/projects/${CWD_SLUG}--claude-worktrees-*/**
    - ~/.claude.json
    - ~/.claude.json.{tmp.*,backup*,lock}

  protect:
    - path: ~/.claude.json
      keys: [mcpServers, env, apiKeyHelper, 'projects.*.{mcpServers,enabledMcpjsonServers,enableAllProjectMcpServers}']
    - path: ~/.claude/settings.json
      except_keys: [model, theme, effortLevel, alwaysThinkingEnabled, outputStyle, skipDangerousModePermissionPrompt]
    - ~/.claude/{CLAUDE.md,.config.json,hooks,commands,agents,skills,rules,local,statusline*}
    - {path: ~/.claude/plugins/*, except: [~/.claude/plugins/store]}

  mask:
    - path: ~/.claude.json
      keys: ['projects.*.{mcpServers,history,lastSessionFirstPrompt}']
      except_keys: ['projects.${PROJECT}']

exec:
  default: allow
  allow:
    - ~/.claude/rm-guard/*/rm

env:
  pass_through:
    - ANTHROPIC_*
    - CLAUDE_CODE_*
    - '{DISABLE_*,BASH_*_TIMEOUT_MS,MCP_TIMEOUT,MCP_TOOL_TIMEOUT,MAX_THINKING_TOKENS,MAX_MCP_OUTPUT_TOKENS,API_TIMEOUT_MS}'
  inject:
    DISABLE_AUTOUPDATER: '1'
    CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL: '1'
