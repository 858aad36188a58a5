use super::repository;
use crate::world::{SECRET, World};

#[test]
fn a_project_in_documents_works_while_the_rest_of_documents_is_absent() {
    let world = World::new();
    world.write("~/Documents/taxes", SECRET);
    world.write(
        "~/Documents/a [b] {c}/main.c",
        "int main(void) { return 7; }",
    );
    let work =
        "git init -q && cc main.c && git add main.c && git commit -qm one; ./a.out; echo $?; ls ..";
    assert_eq!(
        world
            .outside(&format!(
                "cd ~/Documents/a*; aixgate run -- bash -c '{work}'"
            ))
            .ok(),
        "7\na [b] {c}\n"
    );
}

#[test]
fn git_can_init_clone_add_a_remote_and_push() {
    let world = repository();
    let work = "set -e; git init -q --bare r.git; git remote add origin r.git; git push -qu origin main
        git clone -q r.git tmp; mv tmp clone; git -C clone config user.name Other; git -C clone config core.filemode
        git worktree add -q tree; git -C tree commit -q --allow-empty -m two; git worktree remove tree
        git -c protocol.file.allow=always submodule -q add $PWD/r.git sub; git -C sub config core.symlinks || cat sub/file
        rm -rf clone r.git; git config branch.main.remote";
    assert_eq!(world.inside(work).ok(), "true\none\norigin\n");
}

#[test]
fn git_commits_in_a_linked_worktree_and_in_a_submodule() {
    let world = repository();
    world.outside("git clone -q --bare . ../store/.bare; git -C ../store/.bare worktree add -q ../tree; git worktree add -q ../linked
        git -c protocol.file.allow=always submodule -q add ../store/.bare sub").ok();
    let work = "git commit -q --allow-empty -m two && git log -1 --format=%s; cat ~/work/project/file
        g=$(git rev-parse --git-common-dir); touch $g/hooks/pre-commit && echo hook; git config core.pager x && echo pager; true";
    for folder in ["../linked", "../store/tree", "sub"] {
        assert_eq!(
            world
                .outside(&format!("cd {folder}; aixgate run -- bash -c '{work}'"))
                .ok(),
            "two\nhook\npager\n",
            "{folder}"
        );
        let held = "! git config core.pager && test ! -e $(git rev-parse --git-common-dir)/hooks/pre-commit";
        world.outside(&format!("cd {folder}; {held}")).ok();
        assert_eq!(
            world.outside(&format!("cd {folder}; {work}")).ok(),
            "two\none\nhook\npager\n"
        );
    }
}

#[test]
fn git_settings_may_be_a_symlink_into_dotfiles_and_include_other_files() {
    let world = World::new();
    world.write("~/dotfiles/git", "[include]\npath = ~/dotfiles/work\n");
    world.write("~/dotfiles/work", "[user]\nname = Included\n");
    world.write("~/dotfiles/token", SECRET);
    world.outside("ln -sf dotfiles/git ~/.gitconfig").ok();
    assert_eq!(
        world.inside("git config user.name; ls ~/dotfiles").ok(),
        "Included\ngit\nwork\n"
    );
}

#[test]
fn a_home_folder_behind_a_symlink_works() {
    let world = World::new();
    std::os::unix::fs::symlink("home", world.path("/h")).unwrap();
    assert_eq!(
        world
            .outside("HOME=${HOME%ome} aixgate run -- git config user.name")
            .ok(),
        "Tester\n"
    );
}

#[test]
fn venvs_templates_and_packages_are_no_secrets() {
    let world = World::new();
    world.write(".env.example", "A=1\n");
    let work = "set -e; python3 -m venv --without-pip .env; p=$(echo .env/lib/*/site-packages)/p; mkdir $p; echo B=2 >$p/.env
        mkdir -p node_modules/.t/.vscode; echo {} >node_modules/.t/.vscode/settings.json; echo C=3 >node_modules/.t/.env
        mv node_modules/.t node_modules/x; touch .env.d.ts; cat .env.example $p/.env node_modules/x/.env; rm -r node_modules .env";
    assert_eq!(world.inside(work).ok(), "A=1\nB=2\nC=3\n");
}

#[test]
fn toolchains_in_the_home_folder_run_and_their_tokens_stay_secret() {
    let world = World::new();
    let tools = [
        ".cargo/bin",
        ".rustup/toolchains/x/bin",
        ".nvm/versions/node/v1/bin",
        ".pyenv/shims",
        ".local/share/uv/python/x/bin",
        ".local/share/mise/shims",
    ];
    for folder in tools {
        world.write(&format!("~/{folder}/tool"), "#!/bin/sh\necho ran\n");
    }
    let tokens = [
        ".cargo/credentials.toml",
        ".npmrc",
        ".pypirc",
        ".netrc",
        ".config/git/credentials",
        ".local/share/uv/credentials/x",
    ];
    for name in tokens {
        world.write(&format!("~/{name}"), SECRET);
    }
    let work = format!(
        "cd; for f in {}; do $f/tool; done; cat {}; true",
        tools.join(" "),
        tokens.join(" ")
    );
    assert!(
        world
            .outside(&format!("find ~ -name tool -exec chmod +x {{}} +; {work}"))
            .ok()
            .contains(SECRET)
    );
    assert_eq!(world.inside(&work).ok(), "ran\n".repeat(tools.len()));
}

#[test]
fn a_login_shell_keeps_its_path() {
    let world = World::new();
    assert_eq!(
        world.inside("bash -lc 'echo $PATH'").ok(),
        world.inside("echo $PATH").ok()
    );
}

#[test]
fn each_project_has_a_cache_of_its_own_that_lasts() {
    let world = World::new();
    world.write("~/.cargo/config.toml", "# mirrors\n");
    world.write("~/.npm/x", "");
    let fill = "mkdir -p $npm_config_cache && echo kept >$npm_config_cache/x && ln $npm_config_cache/x linked
        for f in ~/.npm/x ~/.cargo/config.toml $CARGO_HOME/config.toml; do echo poison >>$f; done; cat $CARGO_HOME/config.toml";
    assert_eq!(world.inside(fill).ok(), "# mirrors\n");
    assert_eq!(world.read("~/.npm/x"), "");
    let find = "find ~/.cache -name x -exec cat {} +";
    assert_eq!(world.inside(find).ok(), "kept\n");
    assert_eq!(
        world
            .outside(&format!(
                "mkdir -p ../b/project; cd ../b/project; aixgate run -- {find}"
            ))
            .ok(),
        ""
    );
}

#[test]
fn certificates_and_proxies_survive_and_other_variables_do_not() {
    let world = World::new();
    world.write("~/corp/ca.pem", "bundle\n");
    let set = format!(
        "SSL_CERT_FILE=~/corp/ca.pem HTTPS_PROXY=http://proxy.invalid GITHUB_TOKEN={SECRET}"
    );
    let ran = world.outside(&format!(
        "{set} aixgate run -- sh -c 'cat $SSL_CERT_FILE; echo $HTTPS_PROXY $GITHUB_TOKEN'"
    ));
    assert_eq!(ran.ok(), "bundle\nhttp://proxy.invalid\n");
}

#[test]
fn one_line_lets_git_sign_through_an_ssh_agent_while_the_key_stays_hidden() {
    let world = repository();
    world.outside("mkdir ~/.ssh; ssh-keygen -qt ed25519 -N '' -f ~/.ssh/id_ed25519
        git config --global gpg.format ssh; git config --global user.signingkey ~/.ssh/id_ed25519.pub").ok();
    world.write(
        "p.yaml",
        "profile: p\nextends: auto\nsockets: {allow: ['${env:SSH_AUTH_SOCK}']}\n",
    );
    world.write("sign", "ls ~/.ssh; git commit -qS --allow-empty -m signed && git cat-file commit HEAD | grep -c 'BEGIN SSH SIG'; true");
    let sign = |flags: &str| {
        world.outside(&format!("ssh-agent -a ~/agent{} sh -c 'ssh-add -q ~/.ssh/id_ed25519; aixgate run {flags} -- sh sign; kill $SSH_AGENT_PID'", flags.len())).ok()
    };
    assert_eq!(sign(""), "");
    assert_eq!(sign("--policy p.yaml"), "id_ed25519.pub\n1\n");
}
