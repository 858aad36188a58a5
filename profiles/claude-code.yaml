# Claude Code. docs/profiles/claude-code.md gives each rule's reason.
profile: claude-code
extends: defaults/generic

filesystem:
  allow_read:
    - ~/.local/share/claude/versions/**

  allow_write:
    - {path: ~/.claude/**, except: [~/.claude/projects/*]}
    - ~/.claude/projects/${PROJECT_SLUG}/**
    - ~/.claude/projects/${PROJECT_SLUG}--claude-worktrees-*/**
    - ~/.claude.json
    - ~/.claude.json.{tmp.*,backup*,lock}

  protect:
    - path: ~/.claude.json
      keys: [mcpServers, env, apiKeyHelper, 'projects.*.{mcpServers,enabledMcpjsonServers,enableAllProjectMcpServers}']
    - ~/.claude/{settings.json,CLAUDE.md,.config.json,hooks,commands,agents,skills,rules,local,statusline*}
    - ~/.claude/plugins/*

env:
  pass_through:
    - ANTHROPIC_*
    - CLAUDE_CODE_*
    - '{DISABLE_*,BASH_*_TIMEOUT_MS,MCP_TIMEOUT,MCP_TOOL_TIMEOUT,MAX_THINKING_TOKENS,MAX_MCP_OUTPUT_TOKENS,API_TIMEOUT_MS}'
  inject:
    DISABLE_AUTOUPDATER: '1'
