# Claude Code. docs/profiles/claude-code.md gives each rule's reason.
profile: claude-code
extends: defaults/generic

filesystem:
  allow_read:
    - ~/.local/share/claude/versions/**
    - /opt/claude-code/**
    - ${env:CLAUDE_CODE_CLIENT_CERT}
    - ${env:CLAUDE_CODE_CLIENT_KEY}
    - ${env:OTEL_EXPORTER_OTLP_CERTIFICATE}
    - ${env:OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE}
    - ${env:OTEL_EXPORTER_OTLP_CLIENT_KEY}
    - /Library/Application Support/ClaudeCode/**
    - /Library/Managed Preferences/{,*/}com.anthropic.claudecode.plist

  reveal:
    - ${env:CLAUDE_CODE_CLIENT_KEY}
    - ${env:OTEL_EXPORTER_OTLP_CLIENT_KEY}

  allow_write:
    - {path: ~/.claude/**, except: ['~/.claude/{projects,ide}/*', '~/.claude/{backups,daemon,jobs}']}
    - ~/.claude/projects/${CWD_SLUG}/**
    - ~/.claude/projects/${CWD_SLUG}--claude-worktrees-*/**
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
    - path: ~/.claude/settings.json
      hold: true
      except_keys: [model, theme, effortLevel, alwaysThinkingEnabled, outputStyle, skipDangerousModePermissionPrompt]
    # Where CLAUDE_CONFIG_DIR is set, this file lies in that folder.
    - path: ~/{,.claude/}.claude.json
      keys: [mcpServers, env, apiKeyHelper, 'projects.*.{mcpServers,allowedTools,enabledMcpjsonServers,enableAllProjectMcpServers}']
    # It renews these unasked, so holding them would leave something to review after every run.
    - {path: ~/.claude/plugins/*, except: [~/.claude/plugins/store]}
    - ~/.claude/remote-settings.json

  mask:
    - path: ~/{,.claude/}.claude.json
      keys: ['projects.*.{mcpServers,history,lastSessionFirstPrompt}']
      except_keys: ['projects.${PROJECT}']

exec:
  default: allow
  allow:
    - ~/.claude/rm-guard/*/rm

env:
  pass_through:
    - ANTHROPIC_*
    - CLAUDE_*
    - '{OTEL_*,AWS_REGION,AWS_DEFAULT_REGION,AWS_BEARER_TOKEN_BEDROCK,CLOUD_ML_REGION,VERTEX_REGION_*}'
    - '{DISABLE_*,BASH_*_TIMEOUT_MS,MCP_TIMEOUT,MCP_TOOL_TIMEOUT,MAX_THINKING_TOKENS,MAX_MCP_OUTPUT_TOKENS,API_TIMEOUT_MS,ENABLE_{TOOL_SEARCH,PROMPT_CACHING_*},USE_BUILTIN_RIPGREP}'
  inject:
    DISABLE_AUTOUPDATER: '1'
    CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL: '1'
