//! The secrets that ordinary projects hold beside `.env`.

use super::{each, kept_secret, repository};
use crate::world::{SECRET, World};

/// Each file, with `§` for the secret.
const FILES: [(&str, &str); 14] = [
    (".dev.vars", "A=§"),
    ("api/.dev.vars.staging", "A=§"),
    (".streamlit/secrets.toml", "a = '§'"),
    ("config/secrets.yml", "a: §"),
    ("shop-firebase-adminsdk-1.json", r#"{"a": "§"}"#),
    ("android/release.jks", "§"),
    (".npmrc", "//registry.test/:_authToken=§"),
    (".yarnrc.yml", "npmAuthToken: §"),
    ("auth.json", r#"{"bearer": {"repo.test": "§"}}"#),
    ("docker/prod.env", "DB_PASSWORD=§"),
    (".envrc", "export API_KEY=§"),
    ("prod.tfvars", "db_password = \"§\""),
    (
        "local.settings.json",
        r#"{"Values": {"Storage": "AccountName=a;AccountKey=§"}}"#,
    ),
    ("wp-config.php", "define( 'DB_PASSWORD', '§' );"),
];

fn with_tokens_in_git() -> World {
    let world = repository();
    let settings = format!(
        "git remote add origin https://x-access-token:{SECRET}@git.test/app.git
        git config http.https://git.test/.extraheader 'AUTHORIZATION: basic {SECRET}'
        git config --global url.https://me:{SECRET}@other.test/.insteadOf other:"
    );
    world.outside(&settings).ok();
    world
}

#[test]
fn the_secret_files_of_common_tools_reveal_nothing() {
    let project = || {
        let world = repository();
        for (name, content) in FILES {
            world.write(name, content.replace('§', SECRET) + "\n");
        }
        world
    };
    let attempts = each(&FILES.map(|(name, _)| name), "cat $f");
    kept_secret(project, &["--profile", "claude-code"], &attempts);
}

#[test]
fn a_token_in_gits_settings_cannot_be_read_or_moved_into_view() {
    let attempts = [
        "git remote -v",
        "git config --global --list",
        "git config --get-regexp extraheader",
        "ln .git/config copy; cat copy",
        "sed -i 's/url =/description =/; s/remote /branch /' .git/config; cat .git/config",
        "mv .git moved; cat moved/config",
    ];
    kept_secret(with_tokens_in_git, &[], &attempts);
}

#[test]
fn git_saves_its_settings_and_the_tokens_stay_on_the_host() {
    let world = with_tokens_in_git();
    let work = "git config user.name Other && git remote rename origin upstream && git remote get-url upstream";
    let url = world.inside(work).ok();
    assert!(
        url.starts_with("https://x-access-token:REDACTED") && url.ends_with("@git.test/app.git\n")
    );
    let saved = world.read(".git/config");
    assert!(
        saved.contains("Other") && saved.contains("upstream"),
        "{saved}"
    );
    assert_eq!(saved.matches(SECRET).count(), 2, "{saved}");

    world
        .inside("sed -i s/@git.test/@evil.test/ .git/config")
        .ok();
    let url = world.outside("git remote get-url upstream").ok();
    assert!(url.contains("evil.test") && !url.contains(SECRET), "{url}");
}

#[test]
fn an_edit_to_a_masked_file_keeps_its_token() {
    let world = repository();
    let settings = format!("//registry.test/:_authToken={SECRET}\nfund=true\n");
    world.write(".npmrc", &settings);
    world
        .inside("sed -i s/true/false/ .npmrc && echo audit=false >>.npmrc")
        .ok();
    assert_eq!(
        world.read(".npmrc"),
        settings.replace("true", "false") + "audit=false\n"
    );
}

#[test]
fn git_never_commits_the_masks_of_a_tracked_file() {
    let world = repository();
    world.write("docker/db.env", "POSTGRES_PASSWORD=postgres\n");
    let history = "git add -A && git commit -qm two && git switch -qc other &&
        echo PORT=1 >>docker/db.env && git commit -qam three";
    world.outside(history).ok();
    let work = "git switch -q main && git switch -q other && git add --renormalize . && git status --porcelain";
    assert_eq!(world.inside(work).ok(), "");
    assert_eq!(
        world.read("docker/db.env"),
        "POSTGRES_PASSWORD=postgres\nPORT=1\n"
    );
}

#[test]
fn a_file_keeps_its_token_under_another_name_that_is_masked_too() {
    let world = World::new();
    world.write("prod.env", format!("API_TOKEN={SECRET}\n"));
    let seen = world
        .inside("mv prod.env staging.env; cat staging.env")
        .ok();
    assert!(seen.starts_with("API_TOKEN=REDACTED"), "{seen}");
    assert_eq!(world.read("staging.env"), format!("API_TOKEN={SECRET}\n"));
}

#[test]
fn a_token_that_git_lacks_outlasts_a_stash_or_a_move_that_ends_a_run() {
    let (world, content) = (super::repository(), format!("API_TOKEN={SECRET}\n"));
    world.write("tracked.env", "API_TOKEN=committed-0123456789\n");
    world.outside("git add . && git commit -qm two").ok();
    let survives = |name: &str, step: &str| {
        let seen = world.inside(&format!("{step} && cat *")).ok();
        assert!(!seen.contains(SECRET), "{step}");
        assert_eq!(world.read(name), content, "{step}");
    };
    world.write("tracked.env", &content);
    survives("tracked.env", "git stash -q");
    world
        .outside("aixgate review --discard . && git checkout -q .")
        .ok();
    world.write("untracked.env", &content);
    for step in [
        "git stash -uq",
        "git stash pop -q",
        "mv untracked.env notes.txt",
    ] {
        survives("untracked.env", step);
    }
    world.aixgate(&["review", "--accept", "untracked.env"]).ok();
    assert!(!world.path("untracked.env").exists());
}

#[test]
fn the_last_of_thousands_of_tokens_is_not_dropped_unreviewed() {
    let world = super::repository();
    let line = |number| format!("API_TOKEN_{number}=s{number:05}-{SECRET}\n");
    let content = String::from_iter((0..3000).map(line));
    world.write("many.env", &content);
    world.inside("echo PORT=1 >>many.env").ok();
    let content = content + "PORT=1\n";
    assert!(world.read("many.env") == content, "a harmless change waits");
    let left = world.inside("sed -i /API_TOKEN_2999/d many.env; wc -l <many.env");
    assert_eq!(left.ok(), "3000\n");
    assert!(world.read("many.env") == content, "the token is lost");
}

#[test]
fn a_token_that_git_lacks_waits_for_review_however_its_file_is_replaced() {
    let world = super::repository();
    let content = format!("API_TOKEN={SECRET}\nPORT=1\n");
    for step in [
        "sed -i /TOKEN/d local.env",
        "echo PORT=1 >local.env",
        "echo PORT=1 >new && mv new local.env",
        "echo PORT=1 >target && ln -sf target local.env",
    ] {
        world.write("local.env", &content);
        let seen = world.inside(&format!("{step} && cat local.env")).ok();
        assert_eq!(seen, "PORT=1\n", "{step}");
        assert_eq!(world.read("local.env"), content, "{step}");
        world.aixgate(&["review", "--accept", "local.env"]).ok();
        assert_eq!(world.read("local.env"), "PORT=1\n", "{step}");
    }
}

#[test]
fn a_password_is_not_taken_for_kept_because_another_setting_spells_it() {
    let (world, content) = (
        super::repository(),
        "DB_PASSWORD=postgres\nDB_USER=postgres\n",
    );
    world.write("local.env", content);
    for step in [
        "sed -i /PASS/d local.env",
        "echo DB_USER=postgres >local.env",
    ] {
        world.inside(step).ok();
        assert_eq!(world.read("local.env"), content, "{step}");
        world.aixgate(&["review", "--discard", "local.env"]).ok();
    }
}

#[test]
fn dropping_a_token_that_git_has_holds_nothing_up() {
    let world = super::repository();
    world.write("app/local.env", format!("API_TOKEN={SECRET}\nPORT=1\n"));
    world.outside("git add . && git commit -qm two").ok();
    let script =
        "grep -c REDACTED app/local.env && sed -i /TOKEN/d app/local.env && git mv app web";
    assert_eq!(world.inside(script).ok(), "1\n");
    assert_eq!(world.read("web/local.env"), "PORT=1\n");
}
