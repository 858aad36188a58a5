//! The variables that a stub must not assign, because agents load `.env` into their own environment.

const PREFIXES: &[&str] = &[
    "AIDER_",
    "ANTHROPIC_",
    "AZURE_API_",
    "AZURE_OPENAI_",
    "CLAUDE_",
    "CODEX_",
    "DYLD_",
    "GEMINI_",
    "GIT_",
    "GOOGLE_CLOUD_",
    "GOOGLE_GEMINI_",
    "GOOGLE_GENAI_",
    "GOOGLE_VERTEX_",
    "LC_",
    "LD_",
    "LITELLM_",
    "NODE_TLS_",
    "NPM_CONFIG_",
    "OLLAMA_",
    "OPENAI_",
    "OPENCODE_",
    "OPENROUTER_",
    "OTEL_",
    "PIP_",
    "PYTHON",
    "SSL_",
    "UV_",
    "VERTEXAI_",
    "XDG_",
];
const SUFFIXES: &[&str] = &["_API_BASE", "_CA_BUNDLE", "_PROXY"];
const NAMES: &[&str] = &[
    "AWS_DEFAULT_REGION",
    "AWS_PROFILE",
    "AWS_REGION",
    "AWS_REGION_NAME",
    "BASH_ENV",
    "CODE_ASSIST_ENDPOINT",
    "EDITOR",
    "GOOGLE_APPLICATION_CREDENTIALS",
    "HOME",
    "IFS",
    "LANG",
    "NODE_EXTRA_CA_CERTS",
    "NODE_OPTIONS",
    "NODE_PATH",
    "PAGER",
    "PATH",
    "SHELL",
    "SSLKEYLOGFILE",
    "TERM",
    "TMPDIR",
    "TZ",
    "VISUAL",
];
const MODEL_KEYS: &[&str] = &[
    "ANTHROPIC_API_KEY",
    "DEEPSEEK_API_KEY",
    "GEMINI_API_KEY",
    "GOOGLE_API_KEY",
    "OPENAI_API_KEY",
    "OPENROUTER_API_KEY",
];

pub fn mask_would_harm(name: &str, is_set: &dyn Fn(&str) -> bool) -> bool {
    // An agent picks its provider by the keys it finds, and may prefer a mask to the one that works.
    if MODEL_KEYS.contains(&name) {
        return MODEL_KEYS.iter().any(|key| is_set(key));
    }
    let upper = name.to_ascii_uppercase();
    is_set(name)
        || NAMES.contains(&name)
        || PREFIXES.iter().any(|prefix| upper.starts_with(prefix))
        || SUFFIXES.iter().any(|suffix| upper.ends_with(suffix))
}
