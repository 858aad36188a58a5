# Sets of hosts for a policy's `network` section, where each is named `defaults/NAME`.
# No profile uses them unasked. docs/network.md says what allowing one gives away.

# Agents: the API, and signing in.
claude-code: ['api.anthropic.com:443', 'console.anthropic.com:443', 'platform.claude.com:443', 'claude.ai:443']
codex: ['api.openai.com:443', 'auth.openai.com:443', 'chatgpt.com:443']
gemini:
  - generativelanguage.googleapis.com:443
  - cloudcode-pa.googleapis.com:443
  - oauth2.googleapis.com:443
cursor: ['*.cursor.sh:443', 'cursor.com:443']
aider: [defaults/models]
opencode: ['opencode.ai:443', 'models.dev:443', defaults/models]
copilot: ['*.githubcopilot.com:443', 'api.github.com:443']
qwen: ['chat.qwen.ai:443', 'portal.qwen.ai:443', 'dashscope.aliyuncs.com:443', 'dashscope-intl.aliyuncs.com:443']
pi: [defaults/models]
goose: [defaults/models]
amp: ['ampcode.com:443', '*.ampcode.com:443']
# For agents that work with any provider.
models:
  - api.anthropic.com:443
  - api.openai.com:443
  - generativelanguage.googleapis.com:443
  - openrouter.ai:443

# Packages and source.
npm: ['registry.npmjs.org:443', 'registry.yarnpkg.com:443']
pypi: ['pypi.org:443', 'files.pythonhosted.org:443']
cargo: ['index.crates.io:443', 'static.crates.io:443']
go: ['proxy.golang.org:443', 'sum.golang.org:443']
maven: ['repo.maven.apache.org:443', 'repo1.maven.org:443', 'plugins.gradle.org:443', 'plugins-artifacts.gradle.org:443']
rubygems: ['rubygems.org:443', 'index.rubygems.org:443']
registries: [defaults/npm, defaults/pypi, defaults/cargo, defaults/go, defaults/maven, defaults/rubygems]
github: ['github.com:443', 'api.github.com:443', 'codeload.github.com:443', '*.githubusercontent.com:443']
