//! Telling from its path alone that a file is likely to hold a secret.
//!
//! A policy hides most secrets by not granting them, so the rule that refused one does not say so.

use std::path::Path;
use std::sync::LazyLock;

use globset::{GlobBuilder, GlobSet};

use crate::secret_names::is_secret_name;

/// Each at any depth, with all below it.
const PLACES: &[&str] = &[
    ".{ssh,gnupg,aws,azure,kube,docker,oci,pulumi,terraform.d,password-store,aixgate,pki}",
    ".{env,env.*,envrc,netrc,npmrc,yarnrc,yarnrc.yml,pypirc,pgpass,my.cnf,s3cfg,boto,htpasswd,vault-token,databrickscfg,terraformrc}",
    ".{claude.json,Xauthority,*_history,histfile}",
    ".config/{gcloud,gh,hub,glab-cli,op,rclone,doctl,sops,github-copilot,pip,containers}",
    ".config/{google-chrome,chromium,BraveSoftware,microsoft-edge,Slack,discord,Signal}",
    ".{mozilla,thunderbird,electrum,bitcoin,ethereum,local/share/keyrings,local/share/kwalletd}",
    ".{m2/settings*.xml,gradle/gradle.properties,bundle/config,nuget/NuGet}",
    "Library/{Keychains,Cookies,Application Support/{Google/Chrome,Firefox}}",
    "{id_rsa,id_dsa,id_ecdsa,id_ed25519}*",
    "*.{env,pem,key,ppk,p12,pfx,jks,keystore,keytab,kdbx,gpg,ovpn,tfstate,tfstate.*,tfvars}",
    "{.secrets,secrets,secrets.*,passwords*,tokens.{json,txt,toml,yaml,yml},api[-_]keys*,kubeconfig,service[-_]account*.json,wallet.dat}",
    "etc/{shadow,shadow-,gshadow,gshadow-,sudoers,sudoers.d,ssl/private,ssh/ssh_host_*}",
];
/// Those of them that hold a secret nearly every time.
const CERTAIN: &[&str] = &[
    ".{env,env.*,netrc,pypirc,pgpass,my.cnf,s3cfg,vault-token,git-credentials,credentials.json}",
    ".{aws/credentials,kube/config,docker/config.json,config/gh/hosts.yml,codex/auth.json}",
    "{id_rsa,id_dsa,id_ecdsa,id_ed25519}*",
    "{*.{key,ppk,p12,pfx,jks,keystore,keytab,kdbx,tfstate},*key*.pem}",
    "{{secrets,credentials}.{json,toml,yaml,yml},kubeconfig,service[-_]account*.json,wallet.dat}",
    "etc/{shadow,gshadow}",
];
/// The endings of templates and of public keys.
const PUBLIC: &[&str] = &["example", "sample", "template", "dist", "defaults", "pub"];
/// `token.rs` is about tokens, and holds none.
const SOURCE_CODE: &[&str] = &[
    "c", "cc", "cpp", "go", "h", "java", "js", "jsx", "mjs", "py", "pyc", "rb", "rs", "ts", "tsx",
];

/// For a file that was read: a guess that is too eager would raise a false alarm.
pub fn is_surely_secret(path: &Path) -> bool {
    static KNOWN: LazyLock<GlobSet> = LazyLock::new(|| build(CERTAIN, &[""]));
    let ends_in = |endings: &[&str]| {
        path.extension()
            .is_some_and(|it| endings.iter().any(|ending| it == *ending))
    };
    !ends_in(PUBLIC) && !ends_in(SOURCE_CODE) && KNOWN.is_match(path)
}

/// For a file that was refused, and so was none of the session's business.
pub fn is_secret(path: &Path) -> bool {
    static KNOWN: LazyLock<GlobSet> = LazyLock::new(|| globs(PLACES));
    let is_code = path
        .extension()
        .is_some_and(|it| SOURCE_CODE.iter().any(|code| it == *code));
    let is_named_so = !is_code && path.file_stem().is_some_and(is_secret_name);
    KNOWN.is_match(path) || is_named_so && !path.starts_with("/etc")
}

/// Matches each of `places` at any depth and in any letter case, with all below it.
pub fn globs(places: &[&str]) -> GlobSet {
    build(places, &["", "/**"])
}

fn build(places: &[&str], endings: &[&str]) -> GlobSet {
    let forms = places
        .iter()
        .flat_map(|it| endings.iter().map(move |end| format!("**/{it}{end}")));
    let glob = |form: String| {
        GlobBuilder::new(&form)
            .literal_separator(true)
            .case_insensitive(true)
            .build()
    };
    let globs: Result<Vec<_>, _> = forms.map(glob).collect();
    globs
        .and_then(GlobSet::new)
        .expect("the patterns are constants")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_told_from_ordinary_files() {
        for path in [
            "/h/.ssh",
            "/h/.aws/config",
            "/h/other/.env.local",
            "/h/.npmrc",
            "/h/.git-credentials",
            "/h/.codex/auth.json",
            "/h/.claude/.credentials.json",
            "/h/.cache/huggingface/token",
            "/h/Documents/passwords.txt",
            "/h/Documents/api_key.txt",
            "/h/.zsh_history",
            "/srv/tls/site.PEM",
            "/etc/shadow",
        ] {
            assert!(is_secret(Path::new(path)), "{path}");
        }
        for path in [
            "/h/lib/token.rs",
            "/h/notes.txt",
            "/h/design/tokens.css",
            "/h/.config/tool/config.toml",
            "/etc/passwd",
        ] {
            assert!(!is_secret(Path::new(path)), "{path}");
        }
    }
}
