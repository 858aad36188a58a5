# Claude Code. docs/profiles/agents.md has its limits.
profile: claude-code
extends: defaults/generic

filesystem:
  allow_read:
    # The native installer's and Arch's copies of the program.
    - ~/.local/share/claude/versions/**
    - /opt/claude-code/**
    # Its certificates for a company's gateway and collector.
    - ${env:CLAUDE_CODE_CLIENT_CERT}
    - ${env:CLAUDE_CODE_CLIENT_KEY}
    - ${env:OTEL_EXPORTER_OTLP_CERTIFICATE}
    - ${env:OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE}
    - ${env:OTEL_EXPORTER_OTLP_CLIENT_KEY}
    # A company's settings on macOS.
    - /Library/Application Support/ClaudeCode/**
    - /Library/Managed Preferences/{,*/}com.anthropic.claudecode.plist

  reveal:
    - ${env:CLAUDE_CODE_CLIENT_KEY}
    - ${env:OTEL_EXPORTER_OTLP_CLIENT_KEY}

  allow_write:
    # Left out: other projects' transcripts, the editor's token, backups of every project's tokens, and what starts sessions outside.
    - {path: ~/.claude/**, except: ['~/.claude/{projects,ide}/*', '~/.claude/{backups,daemon,jobs}']}
    - ~/.claude/projects/${CWD_SLUG}/**
    - ~/.claude/projects/${CWD_SLUG}--claude-worktrees-*/**
    # It saves this file at every start.
    - ~/.claude.json
    - ~/.claude.json.{tmp.*,lock}

  protect:
    - path: ~/.claude/*
      hold: true
      # Its working state. Anything else that it keeps there may run, or instruct the model, in other projects.
      except:
        - ~/.claude/{projects,sessions,session-env,shell-snapshots,file-history,todos,tasks,plans,ide,rm-guard}
        - ~/.claude/{history.jsonl,paste-cache,image-cache,debug,telemetry,statsig,cache,.credentials.json}
        - ~/.claude/{*-cache.json,policy-limits.json*,.last-*,*.lock,*.lock.*,*.tmp,*.tmp.*}/**
        # These have rules of their own.
        - ~/.claude/{settings.json,.claude.json,plugins}
    # It holds hooks and permissions. The free keys let /model and /theme save.
    - path: ~/.claude/settings.json
      hold: true
      except_keys: [model, theme, effortLevel, alwaysThinkingEnabled, outputStyle, skipDangerousModePermissionPrompt]
    # Where CLAUDE_CONFIG_DIR is set, this file lies in that folder.
    - path: ~/{,.claude/}.claude.json
      # These name commands for its next start.
      keys: [mcpServers, env, apiKeyHelper, 'projects.*.{mcpServers,allowedTools,enabledMcpjsonServers,enableAllProjectMcpServers}']
    # It renews these unasked, so holding them would leave something to review after every run.
    - {path: ~/.claude/plugins/*, except: [~/.claude/plugins/store]}
    - ~/.claude/remote-settings.json

  # Other projects' servers and prompts hold their tokens.
  mask:
    - path: ~/{,.claude/}.claude.json
      keys: ['projects.*.{mcpServers,history,lastSessionFirstPrompt}']
      except_keys: ['projects.${PROJECT}']

exec:
  default: allow
  allow:
    # It wraps `rm` in this script, which an allow list would otherwise refuse.
    - ~/.claude/rm-guard/*/rm

env:
  pass_through:
    - ANTHROPIC_*
    - CLAUDE_*
    - '{OTEL_*,AWS_REGION,AWS_DEFAULT_REGION,AWS_BEARER_TOKEN_BEDROCK,CLOUD_ML_REGION,VERTEX_REGION_*}'
    - '{DISABLE_*,BASH_*_TIMEOUT_MS,MCP_TIMEOUT,MCP_TOOL_TIMEOUT,MAX_THINKING_TOKENS,MAX_MCP_OUTPUT_TOKENS,API_TIMEOUT_MS,ENABLE_{TOOL_SEARCH,PROMPT_CACHING_*},USE_BUILTIN_RIPGREP}'
  inject:
    # Its program and its plugins are read-only.
    DISABLE_AUTOUPDATER: '1'
    CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL: '1'
